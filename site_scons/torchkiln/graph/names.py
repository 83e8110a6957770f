"""The names that users type, with what `./scons -h` says of each."""

from torchkiln.declare.stock import check_targets, product

TARGETS = {
    "all": "the default: binaries, frameworks, the Python tree, the audit and the manifest",
    "sources": "the pinned and patched sources, in build/src",
    "generated": "generated code",
    "extensions": "every extension module",
    "frameworks": "every framework, signed (also: codesign)",
    "packages": "the Python tree",
    "audit": "check the frameworks against Apple's rules",
    "wheel": "a wheel, in dist/VARIANT",
    "wheels": "that, and those of the optional packages but the slow ones. Each is also a target",
    **product().targets,
    "xcframework": "xcframeworks of the slices, with Package.swift and a podspec",
    "compile_commands": "compile_commands.json, for clangd",
    "emulator": "the loader and stand-in libraries that run iOS binaries on Linux",
    **{name: check.help for name, check in check_targets().items()},
    "why": "say why each step of the last build ran",
    "impact": "say what an edit to patch=NAME would rebuild",
    "cache-key": "print the variant's key for a CI cache",
    "cache-export": "build, then write those targets' cache entries to dist/VARIANT.cache.tar",
    "doctor": "explain what this machine has and lacks",
    "test": "test torchkiln itself",
}
COMMANDS = {
    "add": "write a recipe for a package on the index, which its own back end builds",
    "patch": "edit, save and check a patch series",
    "pin": "hash or export what a recipe selects",
    "cache": "cache statistics, pruning and import",
    "audit": "with a PATH, audit any framework, wheel, app or xcframework",
    "run": "run Python or a program on the iOS binaries",
    "embed": f"install {product().distribution} and other wheels into an app",
    "sbom": "print an SBOM of every recipe, with its advisories",
    "release": "gather wheels and xcframeworks, with checksums, an index and an SBOM",
    "measure": f"benchmarks of the build and of the built {product().distribution}",
    "try-mac": "on a Mac, build and try all that needs one, and write a report",
}
