"""What a back end's command line becomes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from torchkiln.backends.compiler import for_apple


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        ("-bundle -undefined dynamic_lookup -o m.so", "-dynamiclib -o m.so"),
        ("-shared -Xlinker -undefined -Xlinker dynamic_lookup -lz", "-dynamiclib -lz"),
        ("-Wl,-undefined -Wl,dynamic_lookup -Wl,-undefined,error", "-Wl,-undefined,error"),
        ("-I/usr/include -L /usr/lib -isystem /usr/local/include -I. -L sub", "-I. -Lsub"),
        ("-arch x86_64 -march=native -mmacosx-version-min=10.9 -O2", "-O2"),
        ("-framework Python -lpython3.13 -framework Accelerate", "-framework Accelerate"),
        ("-Wl,-rpath,/opt/lib -Wl,-rpath,@loader_path", "-Wl,-rpath,@loader_path"),
    ],
)
def test_what_describes_this_machine_is_dropped(tmp_path, monkeypatch, words, wanted):
    monkeypatch.chdir(tmp_path)
    assert [*for_apple(words.split(), [str(tmp_path.resolve())], {})] == wanted.split()


def test_the_targets_headers_stand_for_this_machines(tmp_path):
    ours, theirs = (str(tmp_path.resolve() / name) for name in ("linux/numpy", "ios/numpy"))
    words = [f"-I{ours}/include", f"-I{ours}-other"]
    assert [*for_apple(words, [theirs], {ours: theirs})] == [f"-I{theirs}/include"]


def test_a_file_of_this_machine_is_refused(tmp_path):
    with pytest.raises(SystemExit, match="belongs to this machine"):
        [*for_apple([__file__], [str(tmp_path)], {})]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(st.sampled_from(["-I", "-L", "/usr/lib", "-I/usr", "-Xlinker", "-arch", "-c", "x"]))
)
def test_no_command_line_leaves_a_folder_of_this_machine_to_search(words):
    assert not [word for word in for_apple(words, [], {}) if word.startswith(("-I", "-L"))]
