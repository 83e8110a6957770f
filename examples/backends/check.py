"""One tiny package for each back end. In this folder, build them and run this:

    torchkiln by-setuptools by-meson by-cmake by-maturin
    torchkiln run --no-deps --with by-setuptools --with by-meson --with by-cmake \
        --with by-maturin check.py
"""

import sys

import by_cmake
import by_maturin
import by_meson
import by_setuptools

answers = (by_setuptools.answer(), by_meson.answer(), by_cmake.answer(), by_maturin.answer)
assert answers == (sys.platform, 14, 42, 30), answers
print(f"The four back ends' modules answer rightly on {sys.platform}.")
