"""check-scipy: a sample of SciPy's and scikit-learn's own tests, in the emulator."""

from __future__ import annotations

from pathlib import Path

from drivers import emulated, requirements, suites
from drivers.targets import Check, judged, needs
from drivers.upstream import UpstreamRun
from drivers.upstream_plan import read_plan
from torchkiln.plan.plan import Plan
from torchkiln.support.errors import KilnError


def plan_scipy(name: str, plan: Plan) -> Check:
    if not emulated.is_emulated(plan):
        where = f"variant={plan.target.variant.name} {name}"
        raise KilnError(where, "these tests run in the emulator", "use ios-device, on Linux.")
    return Check(["all", *requirements.SLOW], needs(name, plan), judged(name, plan, _check))


def _check(plan: Plan, reports: Path, jobs: int) -> bool:
    device = emulated.chosen_devices(plan)[0]
    run = UpstreamRun(
        python=emulated.emulated_python(
            plan, device, [*requirements.SLOW, *requirements.SCIPY_TESTS]
        ),
        driver=suites.CHECKS / "installed_driver.py",
        built=[Path(plan.home_of(name).dist) for name in requirements.SLOW],
        tests=None,
        folder=reports.absolute() / f"scipy-{device.name}",
    )
    return run.check(read_plan(suites.CHECKS / "scipy.yaml", plan.target.python), jobs)
