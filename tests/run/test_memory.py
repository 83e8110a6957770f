"""The report of memory and the limit, on programs whose use is known."""

import signal
import sys
from argparse import ArgumentParser
from pathlib import Path

import pytest

from run.machos import PROGRAMS, build, execute, measure, write_stub
from run.test_stand_ins import ACCELERATE
from torchkiln.commands import run as command
from torchkiln.declare.project import STOCK, Project
from torchkiln.run.footprint import read_limit, watched
from torchkiln.support.errors import KilnError

MB = 10**6
WEIGHTS = "changed pages of weights"


@pytest.fixture(scope="module")
def launch(emulator, tmp_path_factory):
    source = (PROGRAMS / "memory.c").read_text()
    flags = ["-fno-builtin", "-fno-stack-check"]
    return emulator.program(build(tmp_path_factory.mktemp("memory") / "main", source, *flags))


@pytest.fixture(autouse=True)
def weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with open("weights", "wb") as file:
        file.truncate(65 * MB)


@pytest.mark.parametrize(
    ("case", "megabytes", "holder"),
    [
        ("touched", 64, "main"),
        ("read", 64, "main"),
        ("spike", 200, "main"),
        ("sparse", 64, "main"),
        ("shrunk", 64, "main"),
        ("one-by-one", 16, "main"),
        ("threads", 64, "main"),
        ("redirected", 64, "main"),
        ("stacks", 64, "stacks"),
        ("small", 64, "small blocks"),
        ("dirtied", 32, WEIGHTS),
        ("unmapped", 64, WEIGHTS),
    ],
)
def test_the_peak_and_its_holder_are_found(launch, case, megabytes, holder):
    done, report = measure(launch, case)
    assert done.returncode == 0
    assert report["peak"] == pytest.approx(megabytes * MB, rel=0.05)
    assert report["holders"][holder] == pytest.approx(megabytes * MB, rel=0.03)
    assert sum(report["holders"].values()) == report["peak"]


@pytest.mark.parametrize("case", ["nothing", "untouched", "clean", "shared"])
def test_what_ios_does_not_count_is_left_out(launch, case):
    done, report = measure(launch, case)
    assert (done.returncode, report["peak"] < MB) == (0, True), report


def test_freed_small_blocks_stop_counting(launch):
    assert measure(launch, "holes")[1]["peak"] == pytest.approx(64 * MB, rel=0.05)


def test_the_buffers_of_openblas_are_left_out(emulator, tmp_path):
    source = """#include <stdlib.h>
        void cblas_dgemm(int, int, int, int, int, int, double, double *, int, double *, int,
                         double, double *, int);
        int main(void) {
          double *a = calloc(8, 8 * 256), *b = calloc(8, 256 * 4000), *c = calloc(8, 8 * 4000);
          cblas_dgemm(102, 111, 111, 8, 4000, 256, 1, a, 8, b, 256, 0, c, 8);
        }"""
    stub = write_stub(tmp_path / "a.tbd", ACCELERATE, ["_cblas_dgemm"])
    _, report = measure(emulator.program(build(tmp_path / "main", source, stub)))
    assert report["peak"] == pytest.approx(8 * 4000 * (256 + 8), rel=0.1)


@pytest.mark.parametrize("case", ["spike", "waiting", "touched", "threads"])
def test_a_run_over_its_limit_is_killed_and_no_handler_runs(launch, case):
    done = execute(watched(launch, "table", 50 * MB), case)
    assert (done.returncode, done.stdout) == (-signal.SIGKILL, "")
    killed, _, largest, *_ = done.stderr.strip().splitlines()
    assert killed == "Killed: over the memory limit of 50.0 MB."
    assert largest.endswith(" MB  main")


@pytest.mark.parametrize(
    ("limit", "status", "levels"), [(90, 0, ""), (75, 0, "2 4 2 4 "), (60, -signal.SIGKILL, "2 4 ")]
)
def test_active_sources_are_warned_at_each_crossing(launch, limit, status, levels):
    done, report = measure(launch, "sources", limit=limit * MB)
    assert (done.returncode, done.stdout, report["warnings"]) == (status, levels, len(levels) // 4)


def test_a_signal_still_ends_the_run(launch):
    assert execute(watched(launch, "table", 50 * MB), "signal").returncode == -signal.SIGTERM


def test_huge_pages_are_turned_off(launch):
    watched(launch, "line")
    assert "THP_enabled:\t0" in Path("/proc/self/status").read_text()


def test_sizes():
    sizes = [read_limit(text) for text in ("300MB", "1.5 gb", "2GiB", "3MiB")]
    assert sizes == [300 * MB, 1500 * MB, 2 << 30, 3 << 20]


@pytest.mark.parametrize("option", ["--memory", "--memory-json", "--memory-limit=1GB"])
def test_the_simulator_refuses_the_options(monkeypatch, option):
    command.add_arguments(parser := ArgumentParser(), "")
    parser.set_defaults(program=["-c", "pass"])
    given = parser.parse_args([option])
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(KilnError, match="only the emulator"):
        command.run(given, Project(STOCK))
