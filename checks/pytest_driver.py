"""As upstream_driver.py, with the same arguments and journal, for files that need pytest.

A test's name is its node id without the file, such as `TestNMS.test_nms_ref[0.2-0]`.
"""

import faulthandler
import json
import os
import sys

import pytest
from upstream_driver import DETAIL_LIMIT, Journal, chosen


class Recorder:
    """A pytest plugin that runs what is chosen and not yet done, and journals each result."""

    def __init__(self, journal, selection):
        self.journal, self.selection, self.reports = journal, selection, []

    def name_of(self, node_id):
        return node_id.partition("::")[2].replace("::", ".")

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        classes, sample, too_slow = map(self.selection.get, ("classes", "sample", "too_slow"))
        names = [self.name_of(item.nodeid) for item in items]
        names = [name for name in names if not classes or name.partition(".")[0] in classes]
        taken = chosen(names, sample, too_slow) - self.journal.done if names else ()
        items[:] = [item for item in items if self.name_of(item.nodeid) in taken]

    def pytest_runtest_logstart(self, nodeid):
        self.journal.begin(self.name_of(nodeid))
        self.reports = []

    def pytest_runtest_logreport(self, report):
        self.reports.append(report)

    def pytest_runtest_logfinish(self, nodeid):
        for outcome in ("failed", "skipped", "passed"):
            if found := [each.longreprtext for each in self.reports if each.outcome == outcome]:
                detail = "\n".join(found)[-DETAIL_LIMIT:]
                return self.journal.conclude(self.name_of(nodeid), outcome, detail)


def run(kind, journal_path, seconds, selection, words):
    sys.path[0] = os.getcwd()
    with open(journal_path, "a+", encoding="utf-8") as stream:
        recorder = kind(Journal(stream, float(seconds)), json.loads(selection))
        # An empty configuration, or pytest would take that of the project above.
        options = ["-c", os.devnull, "--rootdir=.", "--tb=short", "-q"]
        options += ["-p", "no:cacheprovider", "-p", "no:faulthandler"]
        status = pytest.main([*options, *words], [recorder])
        faulthandler.cancel_dump_traceback_later()
        ends = pytest.ExitCode
        if status not in (ends.OK, ends.TESTS_FAILED, ends.NO_TESTS_COLLECTED):
            sys.exit(status)
        recorder.journal.write(finished=True)


if __name__ == "__main__":
    journal, seconds, file, selection = sys.argv[1:]
    run(Recorder, journal, seconds, selection, [file])
