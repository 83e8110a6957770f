"""Download Debian's sources and packages without root, from the archive that the machine uses."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from torchkiln.declare.pin import DebianSource
from torchkiln.sources.route import Route
from torchkiln.support.errors import KilnError
from torchkiln.support.files import remove, write_file
from torchkiln.support.locks import locked
from torchkiln.support.network import require_network
from torchkiln.support.programs import download_with
from torchkiln.support.terminal import warn

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_UNKNOWN_KEY = re.compile("NO_PUBKEY|Missing key")
_FIX = "name a mirror that holds the archive in TORCHKILN_MIRROR."
_Downloaded = TypeVar("_Downloaded")


def upstream_version(version: str) -> str:
    """Strip the epoch and the Debian revision from `[epoch:]upstream[-revision]`."""
    return re.sub(r"^\d+:", "", version).rsplit("-", 1)[0]


def apt_route(source: DebianSource, state: Path) -> Route:
    key = f"apt {source.package} {source.version} {source.part}"
    return Route("apt", key, source.root, partial(_download, source, state))


def _download(source: DebianSource, state: Path, folder: Path) -> Path:
    require_network("apt")
    if not shutil.which("apt-get"):
        raise KilnError("apt-get", "this machine does not have it", _FIX)
    failures = []
    for name in source.suites:
        try:
            index = _AptIndex(name, state)
            return index.fetch(partial(_download_source, index, source, folder), folder)
        except KilnError as error:
            failures.append(f"in {name}, {error.cause}")
    raise KilnError(source.package, "; ".join(failures) or "the recipe names no suite", _FIX)


def _download_source(index: _AptIndex, source: DebianSource, folder: Path) -> Path:
    records = index.run("apt-cache", "showsrc", "--only-source", "--", source.package)
    offered = re.findall(r"^Version: (\S+)$", records, re.MULTILINE)
    wanted = re.sub(r"^\d+:", "", source.version)
    matching = [version for version in offered if upstream_version(version) == wanted]
    if not matching:
        has = ", ".join(offered) or "no such source package"
        raise KilnError("apt", f"Debian has {has}, not version {wanted}", _FIX)
    only = "--tar-only" if source.part == "orig" else "--diff-only"
    request = ["source", "--download-only", "--only-source", only, "--"]
    index.run("apt-get", *request, f"{source.package}={matching[-1]}", folder=folder)
    for archive in sorted(folder.iterdir()):
        if re.search(rf"\.{re.escape(source.part)}\.tar\.\w+$", archive.name):
            return archive
    raise KilnError("apt", f"version {matching[-1]} has no {source.part} archive", _FIX)


def download_packages(
    names: Sequence[str], architecture: str, suite: str, state: Path, folder: Path
) -> list[Path]:
    """Return each package's .deb in `folder`. NAME:ARCHITECTURE is for another architecture."""
    others = {name.partition(":")[2] for name in names} - {"", architecture}
    folder.mkdir(parents=True, exist_ok=True)
    index = _AptIndex(suite, state, [architecture, *sorted(others)])

    def download() -> list[Path]:
        # apt checks the files that are there already, and fetches only the rest.
        index.run("apt-get", "download", "--", *names, folder=folder)
        by_age = sorted(folder.glob("*.deb"), key=lambda file: file.stat().st_ctime)
        newest = {file.name.partition("_")[0]: file for file in by_age}
        return [newest[name.partition(":")[0]] for name in names]

    return index.fetch(download, folder)


def package_index(architecture: str, suite: str, state: Path) -> str:
    """Today's records of all the suite's packages."""
    index = _AptIndex(suite, state, [architecture])
    return index.fetch(partial(index.run, "apt-cache", "dumpavail"), None)


def _debian_archive(folder: Path) -> str:
    """The address at which the machine's own configuration finds Debian's main archive."""
    listing = ["apt-get", "indextargets", "--format"]
    for line in download_with("apt", [*listing, "$(REPO_URI) $(LABEL)"], folder).splitlines():
        address, _, label = line.partition(" ")
        if label == "Debian":
            return address
    # Labels come from downloaded indexes, and a fresh container has none.
    unlabelled = [*listing, "$(REPO_URI) $(COMPONENT)", "--no-release-info"]
    for line in download_with("apt", unlabelled, folder).splitlines():
        address, _, component = line.partition(" ")
        if component == "main" and re.search(r"/debian(\.list)?/?$", address):
            return address
    raise KilnError("apt", "this machine's apt sources name no Debian archive", _FIX)


class _AptIndex:
    """A private index of one suite's sources, or of its packages for some architectures."""

    def __init__(self, name: str, state: Path, architectures: Sequence[str] = ()) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9-]*", name):
            raise KilnError("apt", "the suite's name is not valid", "use a name like trixie.")
        self._name = name
        self._architectures = architectures
        self._folder = state / ".".join([name, *architectures])
        self._updated = self._folder / "updated"

    def fetch(self, download: Callable[[], _Downloaded], folder: Path | None) -> _Downloaded:
        """A download into `folder` tries the index as it is. Anything else updates it first."""
        require_network("apt")  # before a failure can cost the files that are there
        with locked(self._folder):
            if folder and self._updated.exists():
                try:
                    return download()
                except KilnError:
                    # The index may be from before Debian replaced this revision.
                    for leftover in folder.iterdir():
                        remove(leftover)
            self._update()
            return download()

    def run(self, program: str, *arguments: str, folder: Path | None = None) -> str:
        # The machine's proxies and credentials stay in force. Its lists, state and hooks do not.
        command = [program, "-c", str(self._folder / "apt.conf")]
        for option, name in {
            "Dir::Etc::SourceList": "sources.list",
            "Dir::Etc::SourceParts": "empty",
            "Dir::State::Lists": "lists",
            "Dir::State::Status": "status",
            "Dir::Cache": "cache",
        }.items():
            command += ["-o", f"{option}={self._folder / name}"]
        return download_with("apt", [*command, *arguments], folder or self._folder)

    def _update(self) -> None:
        self._updated.unlink(missing_ok=True)
        for name in ("empty", "lists/partial", "cache/archives/partial"):
            (self._folder / name).mkdir(parents=True, exist_ok=True)
        write_file(self._folder / "status", b"")
        hooks = ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")
        settings = "".join(f"#clear APT::Update::{hook};\n" for hook in hooks)
        settings += 'APT::Default-Release "";\nAPT::Update::Error-Mode "any";\n'
        if self._architectures:
            listed = "".join(f'"{name}"; ' for name in self._architectures)
            settings += f'APT::Architecture "{self._architectures[0]}";\n'
            settings += 'Acquire::Languages "none";\n'
            settings += f"#clear APT::Architectures;\nAPT::Architectures {{ {listed}}};\n"
        write_file(self._folder / "apt.conf", settings.encode())
        address = _debian_archive(self._folder)
        if not self._update_signed(address):
            if self._architectures:  # No pin vouches for a package.
                cause = f"this machine has no key for Debian {self._name}"
                raise KilnError("apt", cause, "install a current debian-archive-keyring.")
            warn(f"this machine has no key for Debian {self._name}, so only pins vouch for it.")
            self._update_from(address, "trusted=yes")
        self._updated.touch()

    def _update_signed(self, address: str) -> bool:
        """Return false if the key is not to be had. A wrong signature is an error."""
        if not KEYRING.is_file():
            return False
        try:
            self._update_from(address, f"signed-by={KEYRING}")
        except KilnError as error:
            if _UNKNOWN_KEY.search(error.cause) and "BADSIG" not in error.cause:
                return False
            raise
        return True

    def _update_from(self, address: str, trust: str) -> None:
        kind = "deb" if self._architectures else "deb-src"
        line = f"{kind} [{trust}] {address} {self._name} main\n"
        write_file(self._folder / "sources.list", line.encode())
        self.run("apt-get", "update")
