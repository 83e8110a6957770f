"""`./scons run`."""

import argparse
import json
import os
import pty
import re
import signal
import subprocess
import sys

import pytest

from graph.tiny import PACKAGE_FOLDER
from run.machos import PROGRAMS, SIMULATOR, build, library
from torchkiln.commands import app_options, run
from torchkiln.declare.project import STOCK, Project

ECHO = """#include <stdio.h>
#include <sys/sysctl.h>
int main(int count, char **words) {
  char model[20];
  sysctlbyname("hw.machine", model, &(size_t){sizeof model}, 0, 0);
  printf("%s", model);
  while (*++words) printf("|%s", *words);
  return 40 + count;
}"""


def scons(folder, *words, project=STOCK, stderr=subprocess.PIPE):
    env = {**os.environ, "PYTHONPATH": str(PACKAGE_FOLDER), "TORCHKILN_PROJECT": str(project)}
    command = [sys.executable, "-P", "-m", "torchkiln", *words]
    streams = {"stdout": subprocess.PIPE, "stderr": stderr}
    return subprocess.run(command, cwd=folder, env=env, text=True, **streams)


def test_a_program_gets_its_own_words_and_gives_its_status(emulator, tmp_path):
    build(tmp_path / "my prog", ECHO, variant=SIMULATOR)
    done = scons(tmp_path, "device=a17", "run", "my prog", "-h", "--device", "x=1", "--")
    assert (done.returncode, done.stdout) == (45, "iPhone16,1|-h|--device|x=1|--"), done.stderr
    assert "Peak memory" not in done.stderr


def test_a_simulators_program_gets_a_processor_as_new_as_a_macs(emulator, tmp_path):
    """NumPy 2.6.0's wheel for the simulator holds LDAPR, which is from ARMv8.3."""
    build(tmp_path / "main", ECHO, variant=SIMULATOR)
    assert scons(tmp_path, "run", "main").stdout == "iPhone16,1"
    assert scons(tmp_path, "run", "--device", "a10", "main").stdout == "iPad7,5"


def test_a_terminal_is_told_the_peak(emulator, tmp_path):
    build(tmp_path / "main", ECHO)
    ours, theirs = pty.openpty()
    done = scons(tmp_path, "run", "main", stderr=theirs)
    os.close(theirs)
    shown = os.read(ours, 1 << 16)
    os.close(ours)
    assert (done.returncode, done.stdout) == (41, "iPad7,5")
    assert re.search(rb"^Peak memory: \d\.\d MB\r\n\Z", shown, re.MULTILINE)


def test_the_options_for_memory(emulator, tmp_path):
    build(tmp_path / "main", (PROGRAMS / "memory.c").read_text(), "-fno-builtin")
    done = scons(tmp_path, "run", "--memory", "main", "touched")
    assert re.search(r"Peak memory: 6\d\.\d MB\n +6\d\.\d MB  main\n", done.stderr), done.stderr
    done = scons(tmp_path, "run", "--memory-json", "--memory-limit", "0.05GB", "main", "touched")
    report = json.loads(done.stderr.splitlines()[-1])
    assert (done.returncode, report["killed"]) == (-signal.SIGKILL, True)


@pytest.mark.skipif(sys.platform != "linux", reason="a Mac uses the simulator")
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "there is nothing to run"),
        (["-c"], "there is nothing to run"),
        (["missing.py"], "missing.py: there is no such script"),
        (["--device", "a18", "-c", "pass"], "did you mean 'a1"),
        (["variant=macos-arm64", "-c", "pass"], "only iOS on arm64"),
        (["variant=ios-simulator-x86_64", "-m", "this"], "only iOS on arm64"),
        (["-c", "pass"], "ios-device: it has not been built"),
        (["--with", "~no-one/a.whl", "-r", "~no-one/r", "-c", "pass"], "it has not been built"),
        ([sys.executable], "it is a Linux program"),
        (["--memory-limit", "300", "-c", "pass"], "memory-limit=300: it is not a size"),
        (["memory_limit=0MB", "-c", "pass"], "it is not a size"),
    ],
)
def test_bad_input_is_refused_before_anything_is_built(tmp_path, words, cause):
    done = scons(tmp_path, "run", *words, project=tmp_path)
    assert (done.returncode, cause in done.stderr, "Fix:" in done.stderr) == (2, True, True), done
    assert not list(tmp_path.iterdir())


def test_addresses_are_not_taken_for_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run.add_arguments(parser := argparse.ArgumentParser(), "")
    home = "http://127.0.0.1/wheels"
    given = parser.parse_args(["--find-links", home, "-r", f"{home}/r.txt", "-r", "r.txt"])
    names = ["a.whl", f"{home}/b.whl", f"c @ {home}/c.whl"]
    request = app_options.wheel_request(names, given, Project(tmp_path))
    assert (request.wheels, request.requirements) == ([tmp_path / "a.whl"], names[1:])
    assert request.find_links == [home]
    assert request.requirement_files == [f"{home}/r.txt", f"{tmp_path}/r.txt"]


def test_a_file_that_ios_would_not_start_is_refused(emulator, tmp_path):
    build(tmp_path / "unsigned", ECHO, "-Wl,-no_adhoc_codesign")
    library(tmp_path, "a", "int a;")
    assert "link it with -Wl,-adhoc_codesign" in scons(tmp_path, "run", "unsigned").stderr
    assert "it is not a program" in scons(tmp_path, "run", "a.dylib").stderr
