"""As pytest_driver.py, for the tests inside an installed package.

A test's name starts with its module's, and each pattern of the sample names one module.
"""

import json
import sys

from pytest_driver import Recorder, run


class InstalledRecorder(Recorder):
    def name_of(self, node_id):
        file, _, test = node_id.rpartition("app_packages/")[2].partition(".py::")
        return f"{file.replace('/', '.')}.{test.replace('::', '.')}"


if __name__ == "__main__":
    journal, seconds, _, selection = sys.argv[1:]
    modules = [pattern.removesuffix(".*") for pattern, _ in json.loads(selection)["sample"]]
    # Rewriting the assertions would take the emulator longer than the tests do.
    words = ["--rootdir=/", "--assert=plain", "-m", "not slow and not xslow", "--pyargs", *modules]
    run(InstalledRecorder, journal, seconds, selection, words)
