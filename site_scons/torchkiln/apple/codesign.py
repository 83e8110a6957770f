"""Signing a framework, and checking that it is still what was signed."""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from torchkiln.apple.bundle import Bundle, open_bundle
from torchkiln.apple.keychain import find_identity
from torchkiln.apple.macho import Slice, join_slices, read_slices
from torchkiln.apple.resources import check_resources, seal_resources
from torchkiln.apple.signature import INFO_SLOT, RESOURCES_SLOT, broken, sign_slice, verify_slice
from torchkiln.support.errors import KilnError
from torchkiln.support.files import remove, write_file
from torchkiln.support.network import require_network
from torchkiln.support.programs import ask, run
from torchkiln.support.redaction import PASSWORD_FILE_VARIABLE

AD_HOC = "-"


@dataclass(frozen=True)
class Seal:
    """What a verified signature covers."""

    identifier: str
    # The first slice's. It is the hash of all the other hashes, so it names the whole bundle.
    cdhash: str
    ad_hoc: bool
    # Each sealed file's path, with its SHA-256.
    files: tuple[tuple[str, str], ...]

    def to_json(self) -> str:
        return json.dumps({**vars(self), "files": dict(self.files)}, indent=2) + "\n"


def _on_mac() -> bool:
    return sys.platform == "darwin"


def _sign_with_codesign(bundle: Bundle, identity: str) -> None:
    # iCloud Drive gives a bundle Finder information, which codesign refuses.
    ask("xattr", "-cr", str(bundle.folder.absolute()))
    # Notarisation, which only Mac software goes through, needs a trusted time and the runtime.
    notarisable = identity != AD_HOC and not bundle.flat
    options = ["--timestamp", "--options", "runtime"] if notarisable else ["--timestamp=none"]
    command = ["codesign", "--force", "--sign", identity, "--identifier", bundle.identifier]
    fix = "choose an identity that `security find-identity -v -p codesigning` lists."
    run([*command, *options, str(bundle.folder.absolute())], fix)


def _rcodesign_key(identity: str) -> list[str]:
    if not shutil.which("rcodesign"):
        raise KilnError(
            identity,
            "signing with an identity needs a Mac or rcodesign",
            "install rcodesign (`cargo install apple-codesign`), or leave the identity out.",
        )
    key = Path(os.path.expanduser(identity)).absolute()
    if not key.is_file():
        cause = "there is no such file, and only a Mac has a keychain to look a name up in"
        raise KilnError(identity, cause, "give the path of a .p12 or .pem file as the identity.")
    if key.suffix.lower() == ".pem":
        return ["--pem-file", str(key)]
    password = os.environ.get(PASSWORD_FILE_VARIABLE, "")
    if not password or not os.path.exists(password):
        cause = f"there is no file {password}" if password else "its password is not known"
        fix = f"put the password in a file, and set {PASSWORD_FILE_VARIABLE} to that file's path."
        raise KilnError(identity, cause, fix)
    return ["--p12-file", str(key), "--p12-password-file", password]


def describe_signer(identity: str) -> str:
    """Say what would sign, or raise what signing would."""
    if identity == AD_HOC:
        return f"ad hoc by {'codesign' if _on_mac() else 'torchkiln'}"
    if _on_mac():
        return f"{find_identity(identity)} by codesign"
    _rcodesign_key(identity)
    return f"{identity} by rcodesign"


def _sign_with_rcodesign(bundle: Bundle, identity: str) -> None:
    options = _rcodesign_key(identity)
    options += ["--timestamp-url", "none"] if bundle.flat else ["--code-signature-flags", "runtime"]
    fix = "check the certificate, its key and the password."
    run(["rcodesign", "sign", *options, str(bundle.folder.absolute())], fix)


def sign_ad_hoc(bundle: Bundle) -> None:
    seal = seal_resources(bundle)
    files = {INFO_SLOT: bundle.info_path.read_bytes(), RESOURCES_SLOT: seal}
    signed = [sign_slice(image, bundle.identifier, files) for image in read_slices(bundle.binary)]
    remove(bundle.seal_path.parent)
    write_file(bundle.seal_path, seal)
    bundle.seal_path.parent.chmod(0o755)
    write_file(bundle.binary, join_slices(signed), executable=True)


def sign_framework(folder: Path, identity: str = AD_HOC) -> None:
    """Sign in place, replacing any earlier signature."""
    bundle = open_bundle(folder)
    if not bundle.identifier:
        raise KilnError(bundle.info_path, "it has no CFBundleIdentifier", "add one.")
    if identity != AD_HOC and not bundle.flat:
        require_network(folder, "an identity's signature for macOS needs a server's timestamp")
    if _on_mac():
        _sign_with_codesign(bundle, identity)
    elif identity == AD_HOC:
        sign_ad_hoc(bundle)
    else:
        _sign_with_rcodesign(bundle, identity)


def read_seal(bundle: Bundle, slices: Sequence[Slice] = ()) -> Seal:
    """Check every hash of a bundle's signature, with no outside tool.

    `slices` are the binary's, if the caller has read them already.
    """
    if not bundle.seal_path.is_file():
        raise KilnError(bundle.folder, "the bundle is not signed", "sign it.")
    files = {
        INFO_SLOT: bundle.info_path.read_bytes(),
        RESOURCES_SLOT: bundle.seal_path.read_bytes(),
    }
    first, *others = (verify_slice(image, files) for image in slices or read_slices(bundle.binary))
    if any(other.identifier != first.identifier for other in others):
        raise broken(bundle.binary, "its slices are signed under different identifiers")
    return Seal(
        first.identifier, first.cdhash, first.ad_hoc, tuple(check_resources(bundle).items())
    )


def verify_framework(folder: Path) -> Seal:
    """Return the framework's seal, or say what changed since it was signed."""
    bundle = open_bundle(folder)
    seal = read_seal(bundle)
    if seal.identifier != bundle.identifier:
        cause = f"it is signed as '{seal.identifier}', but its bundle id is '{bundle.identifier}'"
        raise broken(folder, cause)
    if _on_mac():
        run(["codesign", "--verify", "--strict", str(folder.absolute())], "sign it again.")
    return seal
