"""A program: saves the source archive of NAME and VERSION, found as pip would find it.

Given a version of Python too, it only prints the version that it finds, and VERSION may be empty.
`pip download` would run the archive's build back end, before any pin has vouched for it.
"""

import importlib
import sys
from pathlib import Path


def main() -> None:
    name, version, *python = sys.argv[1:]
    command = importlib.import_module("pip._internal.commands").create_command("download")
    specifiers = importlib.import_module("pip._vendor.packaging.specifiers")
    options, _ = command.parse_args(["--no-binary", ":all:", "--no-input"])
    with command.main_context():
        session = command.get_default_session(options)
        models = importlib.import_module("pip._internal.models.target_python")
        target = [
            models.TargetPython(py_version_info=tuple(map(int, p.split(".")))) for p in python
        ]
        finder = command._build_package_finder(
            options, session, *target, ignore_requires_python=not python
        )
        found = finder.find_best_candidate(
            name, specifiers.SpecifierSet(version and f"=={version}")
        )
        if found.best_candidate is None:
            wanted = " for Python ".join([f"{name} {version}".strip(), *python])
            sys.exit(f"the index has no source archive of {wanted}")
        if python:
            return print(found.best_candidate.version)
        link = found.best_candidate.link
        response = session.get(link.url_without_fragment, headers={"Accept-Encoding": "identity"})
        if response.status_code != 200:
            sys.exit(f"the index answered {response.status_code} for {link.filename}")
        Path(Path(link.filename).name).write_bytes(response.content)


if __name__ == "__main__":
    main()
