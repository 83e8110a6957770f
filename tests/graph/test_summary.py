from torchkiln.steps.history import summary
from torchkiln.steps.step import Kind, Step


def test_the_total_counts_each_framework_that_one_step_has_signed(tmp_path):
    for name in ("own.framework", "many/a.framework", "many/b.framework", "many/c.framework"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "none").mkdir()
    sizes = {
        Step(Kind.SIGN, name, name, print, folder=str(tmp_path / name)): size
        for name, size in {"own.framework": 1_000_000, "many": 2_500_000, "none": 0}.items()
    }
    assert summary("phone", [], 1, sizes, others=1).endswith("3.5 MB  in 4 frameworks")
