"""Programs that stand in for Apple's, and record how they were called."""

import json
import os
import sys


class StandIns:
    def __init__(self, folder, monkeypatch):
        self.folder = folder
        self._log = folder / "calls.jsonl"
        folder.mkdir()
        self._log.touch()
        monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def add(self, name, then=""):
        """`then` is Python code to run after recording the call."""
        path = self.folder / name
        path.write_text(
            f"#!{sys.executable} -S\nimport json, sys\n"
            f"with open({str(self._log)!r}, 'a') as log:\n"
            f"    print(json.dumps([{name!r}, *sys.argv[1:]]), file=log)\n{then}\n"
        )
        path.chmod(0o755)

    @property
    def calls(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]
