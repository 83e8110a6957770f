import pytest

from torchkiln.declare.project import STOCK, Project
from torchkiln.support.errors import KilnError


def project_with(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return Project(root)


def test_the_stock_variants():
    project = Project(STOCK)
    variants = {name: project.variant(name) for name in project.variants()}
    assert {n: (v.platform, v.cpu, v.deployment_target) for n, v in variants.items()} == {
        "flet-device": ("iphoneos", "apple-a8", "13.0"),
        "flet-simulator": ("iphonesimulator", "apple-a8", "13.0"),
        "flet-simulator-x86_64": ("iphonesimulator", "", "13.0"),
        "ios-device": ("iphoneos", "apple-a10", "17.0"),
        "ios-simulator": ("iphonesimulator", "apple-a10", "17.0"),
        "ios-simulator-x86_64": ("iphonesimulator", "", "17.0"),
        "macos-arm64": ("macosx", "apple-m1", "14.0"),
        "linux-host": ("linux", "", ""),
    }
    assert len({variant.features for variant in variants.values()}) == 1


def test_a_variant_inherits_overrides_and_adds(tmp_path):
    project = project_with(
        tmp_path,
        {
            "variants/ios-device.yaml": "extends: ios-device\nflags: [-DA]\nfeatures: {fft: off}",
            "variants/mine.yml": "extends: ios-device\ndeployment_target: 17.10\nflags: -DB",
        },
    )
    mine = project.variant("mine")
    assert (mine.platform, mine.deployment_target, mine.flags) == (
        "iphoneos",
        "17.10",
        ("-DA", "-DB"),
    )
    assert Project(STOCK).variant("ios-device").features - mine.features == {"fft"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: ios-device\nplatfrom: macosx", "mine.yaml:2: .*did you mean 'platform'"),
        ("extends: ios-devise", "mine.yaml:1: .*did you mean 'ios-device'"),
        ("extends: mine", "mine.yaml:1: inheritance cycle: mine -> mine"),
        ("extends: other", "other.yaml:1: inheritance cycle: mine -> other -> mine"),
        ("extends: ios-device\ncpu: apple-a12", "also runs on apple-a10"),
        ("extends: ios-device\narch: x86_64", "unknown arch"),
        ("extends: ios-device\ndeployment_target: 12", "use 13.0 or later"),
        ("extends: ios-device\nbundle_id_prefix: com.my_app", "not a valid bundle_id_prefix"),
        ("extends: ios-device\nfeatures: {xnnpak: off}", "did you mean 'xnnpack'"),
        ("extends: ios-device\nfeatures: {fft: maybe}", "write on or off"),
        ("extends: ios", "has no 'platform'"),
    ],
)
def test_a_bad_variant_is_refused(tmp_path, text, message):
    files = {"variants/mine.yaml": text, "variants/other.yaml": "extends: mine"}
    with pytest.raises(KilnError, match=f"(?s){message}"):
        project_with(tmp_path, files).variant("mine")


@pytest.mark.parametrize(
    ("component", "message"),
    [
        ("{into: libc11, sources: [a.c]}", "did you mean 'libc10'"),
        ("{into: libc10, sources: [a.c], use: [c01]}", "did you mean 'c10'"),
        ("{into: libc10, sources: [a.c], when: aple}", "did you mean 'apple'"),
        ("{into: libc10, source: [a.c]}", "did you mean 'sources'"),
        ("{into: libc10, sources: [../a.c]}", "leaves its tree"),
        ("{into: libc10, sources: [a.c], group: 0}", "not a valid group"),
    ],
)
def test_a_bad_recipe_is_refused(tmp_path, component, message):
    text = (
        f"version: 1\nlicence: MIT\npin: {{sha256: {'0' * 64}}}\ncomponents:\n  mine: {component}"
    )
    with pytest.raises(KilnError, match=f"(?s)mine.yaml:5: .*{message}"):
        project_with(tmp_path, {"third_party/mine.yaml": text}).recipes()


def test_a_series_under_a_misspelt_name_is_not_skipped(tmp_path):
    project = project_with(tmp_path, {"patches/pytroch/0001-a.patch": ""})
    with pytest.raises(KilnError, match="did you mean 'pytorch'"):
        project.check_patch_folders()


def test_a_recipes_file_is_the_stock_one_until_the_project_has_its_own(tmp_path):
    for name in ("pytorch", "no-recipe"):
        (tmp_path / "third_party" / name).mkdir(parents=True)
    (tmp_path / "third_party/no-recipe/limits.yaml").touch()
    ours = "third_party/pytorch/limits.yaml"
    assert Project(tmp_path).recipe_files("limits.yaml") == (STOCK / ours,)
    (tmp_path / ours).touch()
    assert Project(tmp_path).recipe_files("limits.yaml") == (tmp_path.resolve() / ours,)


def test_a_recipe_takes_the_version_of_another(tmp_path):
    def recipes(**texts):
        for name, text in texts.items():
            (tmp_path / "third_party").mkdir(exist_ok=True)
            (tmp_path / f"third_party/{name}.yaml").write_text(f"licence: MIT\n{text}\n")
        return Project(tmp_path).recipes()

    wheel = "distribution: {name: b, summary: B, requires: [a==$(a.1.major).*, c==$(minor)]}"
    found = recipes(**{"a.1": "version: 7.8.9"}, b=f"version: $(a.1.version)\n{wheel}")
    assert (found["b"].version, found["b"].distribution.requires) == ("7.8.9", ("a==7.*", "c==8"))
    assert found["torchaudio"].version == found["pytorch"].version
    for text, said in (
        ("$(b.version)", "itself taken from a version"),
        ("$(version)", "itself taken from a version"),
        ("$(a.2.version)", "unknown recipe 'a.2'"),
    ):
        with pytest.raises(KilnError, match=f"c.yaml:2: .*{said}"):
            recipes(c=f"version: {text}")
