"""The GitHub workflow, as far as it can be tried without GitHub: its lint, and its scripts."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from drivers.mac.steps import STEPS as MAC_STEPS
from torchkiln.declare.project import Project
from torchkiln.package.release_folder import write_folder
from torchkiln.support.files import write_file

ROOT = Path(__file__).parent.parent
FILE = ROOT / ".github/workflows/build.yml"
WORKFLOW = yaml.safe_load(FILE.read_text())
STEPS = [step for job in WORKFLOW["jobs"].values() for step in job["steps"]]
RECORDER = f"""#!{sys.executable} -S
import json, os, sys
print(json.dumps([os.path.basename(sys.argv[0]), *sys.argv[1:]]), file=open(os.environ["LOG"], "a"))
"""


class Runner:
    """Runs a step's script, with stand-ins for the programs that it calls."""

    def __init__(self, folder):
        self.folder, self.log = folder, folder / "log"
        self.env = {**os.environ, "PATH": f"{folder}/bin:{os.environ['PATH']}", "LOG": self.log}

    def program(self, name, text=RECORDER):
        write_file(self.folder / "bin" / name, text.encode(), executable=True)

    def run(self, *command, cwd=None, **env):
        how = {"cwd": cwd or self.folder, "env": self.env | env}
        return subprocess.run(command, **how, capture_output=True, text=True)

    def script(self, name, **given):
        return self.run(ROOT / ".github/scripts" / name, **given)

    def calls(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]


@pytest.fixture
def runner(tmp_path):
    return Runner(tmp_path / "mon café")


def step_named(name):
    return next(step for step in STEPS if step.get("name") == name)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_it_passes_actionlint():
    done = subprocess.run(["actionlint", FILE], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_no_script_has_an_expression_pasted_into_it():
    assert [step["run"] for step in STEPS if "${{" in step.get("run", "")] == []


def test_only_a_tag_gets_the_right_to_write():
    assert WORKFLOW["permissions"] == {"contents": "read"}
    jobs = WORKFLOW["jobs"]
    assert [name for name in jobs if "permissions" in jobs[name]] == ["publish", "pages"]
    assert "github.ref_type == 'tag'" in jobs["publish"]["if"]
    assert "needs.publish.result == 'success'" in jobs["pages"]["if"]


def test_logs_and_reports_are_uploaded_after_a_failure_too():
    for name in ("test", "build", "plain", "release", "mac", "compare"):
        uploads = [s for s in WORKFLOW["jobs"][name]["steps"] if "upload-" in s.get("uses", "")]
        kept = "".join(s["with"]["path"] for s in uploads if "always()" in s.get("if", ""))
        assert "/build.log" in kept and "/summary.json" in kept, name
        assert "/reports/" in kept or name in ("release", "mac")
        assert "build/try-mac/py3.*/" in kept or name not in ("build", "mac")


def test_the_pages_actions_do_not_need_node_20():
    """actions/deploy-pages#410: Node 20 is leaving GitHub's runners, and v5 does without it."""
    used = dict(step["uses"].split("@v") for step in STEPS if "-pages" in step.get("uses", ""))
    assert used.keys() == {"actions/upload-pages-artifact", "actions/deploy-pages"}
    assert min(map(int, used.values())) >= 5


def test_the_mac_jobs_try_every_step_that_needs_no_key():
    jobs = WORKFLOW["jobs"]
    variants = re.findall(r'"([\w-]+)"', jobs["build"]["strategy"]["matrix"]["variant"])
    own = step_named("Try this variant on the Mac")["run"].split()[2:]
    others = [
        w for job in jobs["mac"]["strategy"]["matrix"]["include"] for w in job["steps"].split()
    ]
    words = {*variants, *own, *others} - {"linux-host", "--tolerate"}
    tried = {name for name in MAC_STEPS if {name, name.partition(".")[0]} & words}
    assert words <= tried | {name.partition(".")[0] for name in tried}
    needed = {need for name in tried for need in MAC_STEPS[name].needs}
    assert MAC_STEPS.keys() - tried - needed == {"keychain"}


def test_a_mac_tries_each_python_and_shows_its_report_after_a_failure_too(runner):
    fails_once = 'sys.exit("python=3.13" in sys.argv)'
    runner.program("torchkiln", RECORDER + fails_once)
    runner.program("xcrun", "#!/bin/sh\necho 26.0\n")
    runner.program("xcodebuild")
    for version in ("3.13", "3.14"):
        write_file(runner.folder / f"build/try-mac/py{version}/report.md", version.encode())
    env = {"PYTHONS": "3.13,3.14", "GITHUB_STEP_SUMMARY": "summary"}
    assert runner.run(ROOT / ".github/scripts/try-mac.sh", "mps", **env).returncode == 1
    assert runner.calls() == [
        ["xcodebuild", "-downloadPlatform", "iOS"],
        ["torchkiln", "try-mac", "python=3.13", "mps"],
        ["torchkiln", "try-mac", "python=3.14", "mps"],
    ]
    assert (runner.folder / "summary").read_text() == "3.133.14"


def test_the_comparisons_run_on_what_the_build_job_compiled(runner):
    runner.program("torchkiln")
    job = WORKFLOW["jobs"]["compare"]
    checks = job["strategy"]["matrix"]["check"]
    assert checks == ["check-official", "check-today", "check-regressions"]
    assert runner.script("import.sh").returncode == 0  # the build may have failed
    write_file(runner.folder / "archives/v.cache.tar", b"")
    assert runner.script("import.sh").returncode == 0
    script = step_named("Build and compare")["run"]
    assert runner.run("bash", "-e", "-c", script, VARIANT="v", CHECK=checks[0]).returncode == 0
    assert runner.calls() == [
        ["torchkiln", "cache", "import", "archives/v.cache.tar"],
        ["torchkiln", "variant=v", "all", "wheels"],
        ["torchkiln", "variant=v", "check-official"],
    ]


def test_one_variants_restore_key_never_matches_anothers(runner):
    runner.program("torchkiln", '#!/bin/sh\necho "Fetch a"; echo "torchkiln-${1#*=}-$PINS-$ALL"\n')

    def keys(variant, toolchain="llvm", pins="aa", everything="bb", declarations="cc"):
        given = {"PINS": pins, "ALL": everything, "DECLARATIONS": declarations}
        done = runner.script("cache-keys.sh", VARIANT=variant, TOOLCHAIN=toolchain, **given)
        assert done.returncode == 0, done.stderr
        return dict(line.split("=") for line in done.stdout.splitlines())

    def matching(wanted, saved):
        return [name for name in wanted if saved["exact"].startswith(wanted[name])]

    variants = [*Project(ROOT).variants(), "ios-simulator-aa", "ios-simulator-aa-bb"]
    jobs = [*map(keys, variants), keys("ios-simulator", "xcode")]
    assert [(a, b) for a in jobs for b in jobs if a is not b and matching(a, b)] == []
    wanted = keys("ios-simulator")
    for change in ({"everything": "dd"}, {"declarations": "dd"}):
        assert matching(wanted, keys("ios-simulator", **change)) == ["same-pins", "same-variant"]
    assert matching(wanted, keys("ios-simulator", pins="dd")) == ["same-variant"]
    restore = step_named("Restore the build cache")["with"]
    assert re.findall(r"outputs\.([\w-]+)", restore["key"] + restore["restore-keys"]) == [*wanted]


def test_a_tag_publishes_each_file_that_the_checksums_list(runner):
    runner.program("gh")
    folder, tag = runner.folder / "release", "v1;$(touch x)"
    write_folder(folder, {"a.whl": b"1", "a.whl.metadata": b"2", "simple/index.html": b"3"})
    assert runner.script("publish.sh", cwd=folder, TAG=tag).returncode == 0
    (call,) = runner.calls()
    assert call[call.index("--") + 1 :] == [tag, "./SHA256SUMS", "./a.whl", "./a.whl.metadata"]

    (folder / "a.whl").write_bytes(b"damaged")
    assert runner.script("publish.sh", cwd=folder, TAG=tag).returncode != 0
    assert len(runner.calls()) == 1


def test_the_build_makes_wheels_and_the_release_takes_the_same_variants(runner):
    runner.program("torchkiln")
    inputs = WORKFLOW[True]["workflow_call"]["inputs"]  # YAML reads `on` as true
    env = {"VARIANT": "mine", "TARGETS": inputs["targets"]["default"], "VARIANTS": "mine,other"}
    env |= {"WHEELS_ONLY": "true", "RELEASE_URL": "https://example.org/v1", "REVISION": "7"}
    env["PYTHONS"] = re.search(r"'(.*)'", WORKFLOW["env"]["PYTHONS"])[1]
    for name in ("Build", "Gather the release"):
        assert runner.run("bash", "-e", "-c", step_named(name)["run"], **env).returncode == 0
    settings = ["no_xcframeworks=true", "release_url=https://example.org/v1", "revision=7"]
    assert runner.calls() == [
        ["torchkiln", "variant=mine", "python=3.13", "all", "wheels"],
        ["torchkiln", "variant=mine", "python=3.14", "all", "wheels"],
        ["torchkiln", "release", *settings, "python=3.13,3.14", "mine", "other"],
    ]


def test_one_job_builds_and_checks_with_only_the_required_groups(runner):
    runner.program("torchkiln")
    (runner.folder / "patches").mkdir()
    script = step_named("Build and check the plain port")["run"]
    assert runner.run("bash", "-e", "-c", script).returncode == 0
    assert runner.calls() == [["torchkiln", "variant=linux-host", "all", "check"]]
    project = Project(runner.folder)
    assert project.groups.keys() - project.left_out == {"port", "security", "own"}


@pytest.mark.parametrize("called", ["true", "false"])
def test_a_job_gets_rust_and_the_torchkiln_that_fits_its_project(runner, called):
    for name in ("apt-get", "rustup", "recorder"):
        runner.program(name)
    runner.program("python3", '#!/bin/sh\nmkdir -p "$3/bin"; cp bin/recorder "$3/bin/python"\n')
    env = {"TOOLCHAIN": "llvm", "CALLED": called, "RUNNER_TEMP": runner.folder}
    done = runner.script("install.sh", **env, GITHUB_PATH="path")
    assert done.returncode == 0, done.stderr
    rust = next(call for call in runner.calls() if call[0] == "rustup")
    wanted = {"stable", "aarch64-apple-ios", "aarch64-apple-ios-sim", "x86_64-apple-ios"}
    assert wanted <= set(",".join(rust).split(","))
    link = Path((runner.folder / "path").read_text().rstrip("\n"), "torchkiln").readlink()
    if called == "true":
        assert runner.calls()[-1] == ["python", "-m", "pip", "install", "--quiet", str(ROOT)]
        assert link == runner.folder / "torchkiln-python/bin/torchkiln"
    else:
        assert link == runner.folder / "scons"


def test_the_guides_call_gives_inputs_and_permissions_that_the_workflow_takes():
    text = re.search(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/releasing.md").read_text())[1]
    (job,) = yaml.safe_load(text)["jobs"].values()
    inputs = WORKFLOW[True]["workflow_call"]["inputs"]
    assert {name for name in inputs if inputs[name].get("required")} <= job["with"].keys()
    assert job["with"].keys() <= inputs.keys()
    needed = (each.get("permissions", {}).items() for each in WORKFLOW["jobs"].values())
    assert job["permissions"] == dict(pair for pairs in needed for pair in pairs)
