"""Having pip fill a folder with the wheels that an iOS Python needs."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name

from torchkiln.embed.destination import Destination
from torchkiln.embed.limits import Limits
from torchkiln.embed.missing_wheels import MARK
from torchkiln.support.errors import KilnError
from torchkiln.support.network import is_offline, require_network
from torchkiln.support.programs import PIP, attempt, run
from torchkiln.support.scratch import scratch_folder
from torchkiln.support.version import PROGRAM

PIP_FOR_IOS = (sys.executable, "-P", str(Path(__file__).with_name("pip_for_ios.py")))
_SECONDS = 1800
_SHOWN_LINES = 30


class MissingHashes(KilnError):
    """One requirement has a hash, and so pip wants one for everything in the same call."""


def _source_of(origin: dict[str, Any], folder: Path) -> str:
    """What to build, from an entry of pip's installation report."""
    url: str = origin["url"]
    if repository := origin.get("vcs_info"):
        url = f"{repository['vcs']}+{url}@{repository['commit_id']}"
    elif "archive_info" in origin:
        url = (folder / unquote(urlsplit(url).path.rpartition("/")[2])).as_uri()
    return url + (f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else "")


@dataclass(frozen=True)
class Downloader:
    """pip, aimed at one destination."""

    on: Destination
    limits: Limits
    indexes: Sequence[str]  # the options that say where to look
    build: str  # the command that builds the project's wheels, if it is known

    def download(self, words: Sequence[str], folder: Path) -> None:
        """A folder, repository or source archive is built here, as `pip install` would."""
        with scratch_folder(folder.parent) as saved:
            said = self._pip("download", [f"--dest={saved}", *words])
            names = " ".join(re.findall(r"(?m)^Successfully downloaded (.*)", said)).split()
            wheels = {canonicalize_name(p.name.partition("-")[0]) for p in saved.glob("*.whl")}
            if unbuilt := set(map(canonicalize_name, names)) - wheels:
                dry = ["--dry-run", "--ignore-installed", f"--target={saved}/target"]
                self._pip("install", [*dry, f"--report={saved}/report", *words])
                sources = [
                    _source_of(each["download_info"], saved)
                    for each in json.loads((saved / "report").read_bytes())["install"]
                    if canonicalize_name(each["metadata"]["name"]) in unbuilt
                ]
                require_network("pip", f"building {sources[0]} may need the network")
                build = [*PIP, "wheel", "--no-deps", f"--wheel-dir={saved}", *self.indexes]
                fix = "correct the package, or name a wheel of it."
                run([*build, *sources], fix, timeout=_SECONDS)
            folder.mkdir(exist_ok=True)
            for wheel in sorted(saved.glob("*.whl")):
                if not self.on.accepts(wheel):
                    cause = f"pip built it for this machine, and not for {self.on}"
                    raise KilnError(wheel.name, cause, "build it for iOS, as with cibuildwheel.")
                shutil.move(wheel, folder / wheel.name)

    def _pip(self, action: str, words: Sequence[str]) -> str:
        on, limits = self.on, self.limits
        settings = {"markers": on.markers, "optional": limits.optional, "waived": limits.waived}
        command = [*PIP_FOR_IOS, json.dumps({**settings, "offline": is_offline()}), action]
        command += ["--no-input", *(["--no-index", "--retries=0"] if is_offline() else [])]
        command += ["--disable-pip-version-check", "--only-binary=:all:", "--implementation=cp"]
        command += [f"--python-version={on.python}.{on.micro}", f"--abi={on.abi}"]
        # Before 24.3, pip does not know that an iOS version runs the wheels of older ones.
        command += [f"--platform={tag}" for tag in on.platform_tags]
        # Its output is read, whatever the user's configuration says.
        env = {**os.environ, "PIP_QUIET": "0", "PIP_NO_COLOR": "1", "PYTHONUTF8": "1"}
        done = attempt([*command, *words], env=env, timeout=_SECONDS)
        said, complaint = (each.decode(errors="replace") for each in (done.stdout, done.stderr))
        if not done.returncode:
            return said
        if MARK in complaint:
            raise self._missing(json.loads(complaint.partition(MARK)[2].splitlines()[0]))
        if "--require-hashes mode" not in complaint:
            require_network("pip", f"it failed ({''.join(complaint.strip().splitlines()[-1:])})")
        # pip explains a conflict on its standard output.
        conflict = re.findall(r"(?s)The conflict is caused by:.*?\n\s*\n", said)
        lines = "".join([*conflict, complaint]).splitlines()
        shown = [line for line in lines if line.strip()][-_SHOWN_LINES:]
        fix = f"correct what it reports. Each package needs a wheel for {on}; name other places"
        fix += " to look with --find-links or --extra-index-url."
        for name, limit in limits.versions.items():
            if any(f"(constraint) {name}{limit}" in line for line in conflict):
                fix += f" torchkiln holds {name} to {limit}, unless you name a version of it."
        kind = MissingHashes if "--require-hashes mode" in complaint else KilnError
        raise kind("pip", "\n      ".join(["it failed", *shown]), fix)

    def _missing(self, found: list[dict[str, Any]]) -> KilnError:
        """`found` is what missing_wheels.py says of each package that has no wheel for iOS."""
        packages, impossible = {each["name"]: each for each in found}, self.limits.impossible
        lines, fixes = [], []
        for name, each in sorted(packages.items()):
            askers = dict.fromkeys(e["asker"] or "you" for e in found if e["name"] == name)
            lines.append(f"{name} {each['version']}, asked for by {' and '.join(askers)}")
            if name in impossible:
                lines[-1] += f", cannot work on iOS: {impossible[name]}"
            lines[-1] += "".join(f" (its {version} has one)" for version in each["built"])
        if names := sorted(packages.keys() - impossible.keys()):
            added = " ".join(f"{name}=={packages[name]['version']}" for name in names)
            then = self.build or f"{PROGRAM} python={self.on.python} wheels"
            fixes.append(f"run `{PROGRAM} add python={self.on.python} {added}`, and then `{then}`.")
        if packages.keys() & impossible.keys():
            fixes += ["If what asks for it works without, list it under 'waived:' in limits.yaml."]
        cause = "\n      ".join([f"there is no wheel for {self.on} of", *lines])
        return KilnError(", ".join(sorted(packages)), cause, " ".join(fixes))
