# torchkiln builds PyTorch for Apple's platforms. `./scons -h` lists what can be built.
#
#   third_party/*.yaml   fetch ─ unpack ─┐
#   patches/PACKAGE/     ────────────────┴─ patched sources ─ generate ─┐
#   variants/*.yaml      toolchain and sysroot ─────────────────────────┴─ compile ─ link
#                        framework ─ sign ─ audit ─ Python tree ─ wheel
#
# Those three folders declare the build, torchkiln.plan turns them into steps, and
# torchkiln.graph makes a node of each.

from pathlib import Path

from torchkiln.declare.project import Project
from torchkiln.graph.build import declare_build

declare_build(Project(Path.cwd()))
