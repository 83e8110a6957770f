"""The steps of `try-mac`, each after those that it needs. A name's first part is its group."""

from __future__ import annotations

import shutil
from functools import partial

from drivers.mac import apps, gpu, simulator
from drivers.mac.bench import SCRIPTS, Bench
from drivers.mac.trial import Lacking, Trial
from drivers.suites import CHECKS
from torchkiln.apple.bundle import open_bundle
from torchkiln.apple.codesign import AD_HOC, sign_ad_hoc, verify_framework
from torchkiln.support.errors import KilnError
from torchkiln.toolchain.xcode import xcrun

DEVICE, SIMULATOR, INTEL, MAC = VARIANTS = (
    *("ios-device", "ios-simulator", "ios-simulator-x86_64", "macos-arm64"),
)


def _xcode(bench: Bench) -> None:
    """Without Xcode a build would take an LLVM, and pass for the wrong reason."""
    for platform in ("iphoneos", "iphonesimulator", "macosx"):
        bench.note(xcrun("--sdk", platform, "--show-sdk-path"))
    bench.run("xcodebuild", "-version")


def _build(variant: str, *words: str, needs: str = "", programs: tuple[str, ...] = ()) -> Trial:
    return Trial(lambda b: b.build(variant, *words), (needs or f"{variant}.build",), programs)


def _examples(variant: str, bench: Bench) -> None:
    if variant in (SIMULATOR, INTEL):
        try:
            simulator.chosen(bench, variant)
        except KilnError as error:
            raise Lacking(f"{error.cause}; {error.fix}") from None
    bench.build(variant, "check-examples")


def _our_signatures(variant: str, bench: Bench) -> None:
    """A Mac signs with codesign. Here it judges the signatures that we write on Linux."""
    for built in bench.files(bench.dist(variant), "Frameworks/*.framework"):
        copy = shutil.copytree(built, bench.scratch / variant / built.name, symlinks=True)
        sign_ad_hoc(open_bundle(copy))
        bench.run("codesign", "--verify", "--strict", "--verbose", copy)


def _keychain(bench: Bench) -> None:
    if bench.request.identity == AD_HOC:
        raise Lacking("give identity=NAME, from `security find-identity -v -p codesigning`")
    project = bench.side_project("keychain", DEVICE)
    bench.build(DEVICE, f"identity={bench.request.identity}", "libc10", project=project)
    for framework in bench.files(bench.dist(DEVICE, project), "Frameworks/*.framework"):
        if verify_framework(framework).ad_hoc:
            raise KilnError(framework, "it is signed ad hoc", "check the identity.")


def _own_sdk(bench: Bench) -> None:
    sdk = xcrun("--sdk", "iphoneos", "--show-sdk-path")
    bench.build(DEVICE, f"sdk={sdk}", "libc10", project=bench.side_project("sdk", DEVICE))


def _wheel(bench: Bench) -> None:
    python = bench.install("torch", *bench.files(bench.dist(MAC), "torch-*.whl"), "numpy")
    bench.run(python, apps.EXAMPLES / "libtorch/make_models.py", bench.scratch, "demo")


def _accelerate(bench: Bench) -> None:
    bench.run(bench.python("torch"), SCRIPTS / "back_ends.py", "accelerate")


def _check_in_simulator(bench: Bench) -> None:
    bench.build(SIMULATOR, f"python_xcframework={bench.xcframework}", "check")


def _steps() -> dict[str, Trial]:
    steps = {
        "xcode": Trial(_xcode),
        "doctor": Trial(lambda bench: bench.build(DEVICE, "doctor")),
        "simulator": Trial(simulator.prepare, ("xcode",)),
    }
    for name in VARIANTS:
        built = (f"{name}.build",)
        steps[f"{name}.build"] = _build(name, "-k", "all", "wheel", needs="xcode")
        steps[f"{name}.packages"] = _build(name, "-k", "wheels", programs=("cargo",))
        steps[f"{name}.examples"] = Trial(partial(_examples, name), built, ("cmake",))
        steps[f"{name}.codesign"] = Trial(partial(_our_signatures, name), built)
    simulated, packaged = ("simulator", f"{SIMULATOR}.build"), ("xcframework", f"{MAC}.wheel")
    wheels = (f"{DEVICE}.packages", f"{SIMULATOR}.packages")
    steps |= {
        "keychain": Trial(_keychain, ("xcode",)),
        "sdk": Trial(_own_sdk, ("xcode",)),
        f"{MAC}.check": _build(MAC, "check"),
        f"{MAC}.wheel": Trial(_wheel, (f"{MAC}.build",)),
        f"{MAC}.accelerate": Trial(_accelerate, (f"{MAC}.wheel",)),
        f"{SIMULATOR}.run": Trial(lambda b: b.simulate(CHECKS / "acceptance.py"), simulated),
        f"{SIMULATOR}.embed": Trial(apps.embed_in_xcode, simulated),
        "xcframework": Trial(
            lambda bench: bench.build(DEVICE, "check-xcframework"),
            tuple(f"{name}.build" for name in (DEVICE, SIMULATOR, MAC)),
        ),
        "swiftpm": Trial(apps.swift_package, packaged, ("swift",)),
        "pod": Trial(apps.pod, (*packaged, "simulator"), ("pod",)),
        "briefcase": Trial(apps.briefcase, (*wheels, "simulator")),
        # After the others, since it builds again with the headers of the simulator's Python.
        f"{SIMULATOR}.check": Trial(_check_in_simulator, simulated),
        "mps.build": Trial(gpu.build_mps, ("xcode",)),
        "mps.run": Trial(gpu.run_mps, ("mps.build",)),
        "coreml.lower": Trial(gpu.lower_for_coreml),
    }
    for name, more in (("metal", ()), ("coreml", ("coreml.lower",))):
        steps[f"{name}.device"] = Trial(partial(gpu.build, name, DEVICE), ("xcode",))
        steps[f"{name}.build"] = Trial(partial(gpu.build, name, SIMULATOR), ("xcode",))
        needs = (f"{name}.build", "simulator", *more)
        steps[f"{name}.run"] = Trial(partial(gpu.run_in_simulator, name), needs)
    return steps


STEPS = _steps()
