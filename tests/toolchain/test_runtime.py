"""Our stand-ins for Xcode's compiler runtime, against this machine's own."""

import re
import subprocess

from toolchain.installed import tool
from torchkiln.declare.project import STOCK

COMPLEX = r"""
#include <complex.h>
#include <math.h>
#include <stdio.h>
double complex our_muldc3(), our_divdc3();
float complex our_mulsc3(float, float, float, float), our_divsc3(float, float, float, float);
long double complex our_mulxc3(), our_divxc3();
static int near(double x, double y) {
  return x == y || (x != x && y != y) || fabs(x / y - 1) < 1e-6;
}
static int same(double complex x, double complex y) {
  return near(creal(x), creal(y)) && near(cimag(x), cimag(y));
}
int main(void) {
  static const volatile float v[] = {0, -0.0, 1.5, -7, INFINITY, -INFINITY, NAN, 0x1p40};
  int wrong = 0;
  for (int i = 0; i < 4096; ++i) {
    const float a = v[i & 7], b = v[i >> 3 & 7], c = v[i >> 6 & 7], d = v[i >> 9];
    const float complex x = __builtin_complex(a, b), y = __builtin_complex(c, d);
    const double complex p = x, q = y;
    wrong += !same(our_muldc3(a, b, c, d), p * q) + !same(our_mulsc3(a, b, c, d), x * y);
    wrong += !same(our_divdc3(a, b, c, d), p / q);
    wrong += !same(our_divsc3(a, b, c, d), (float complex)(p / q));
#ifdef __x86_64__
    const long double e = a, f = b, g = c, h = d;
    const long double complex r = x, s = y;
    wrong += !same(our_mulxc3(e, f, g, h), r * s) + !same(our_divxc3(e, f, g, h), r / s);
#endif
  }
  printf("%d", wrong);
}
"""
WIDE = r"""
#include <stdio.h>
typedef __int128 I;
typedef unsigned __int128 U;
I our_muloti4(I, I, int *), our_ashrti3(I, int), our_fixxfti(long double);
U our_ashlti3(U, int), our_lshrti3(U, int), our_fixunsxfti(long double);
long double our_floattixf(I), our_floatuntixf(U), our_powixf2(long double, int);
// Each power of two and a number of mixed bits as long, with their neighbours and negatives.
static I value(int i) {
  const U mixed = (U)0x9e3779b97f4a7c15 << 64 | 0xf39cc0605cedc835;
  const U near = (i & 128 ? mixed >> (i & 127) : (U)1 << (i & 127)) + (i >> 9) - 1;
  return i & 256 ? -near : near;
}
int main(void) {
  int wrong = 0;
  for (int i = 0; i < 1536; ++i) {
    const I a = value(i), least = (U)1 << 127;
    for (int j = 0, overflows; j < 1536; ++j) {
      const I b = value(j), product = (U)a * b;
      wrong += our_muloti4(a, b, &overflows) != product;
      wrong += overflows != (b == -1 ? a == least : b && product / b != a);
    }
#ifdef __x86_64__
    for (int n = 0; n < 128; ++n) {
      wrong += our_ashlti3(a, n) != (U)a << n;
      wrong += (our_lshrti3(a, n) != (U)a >> n) + (our_ashrti3(a, n) != a >> n);
    }
    wrong += (our_floattixf(a) != (long double)a) + (our_floatuntixf(a) != (long double)(U)a);
    const long double x = a * 0.75L, y = (U)a * 0.75L;
    wrong += (our_fixxfti(x) != (I)x) + (our_fixunsxfti(y) != (U)y);
    wrong += our_powixf2(x, i % 21 - 10) != __builtin_powil(x, i % 21 - 10);
#endif
  }
  printf("%d", wrong);
}
"""


def wrong_results(driver, source, folder):
    (folder / "driver.c").write_text(driver)
    renames = [f"-D__{name}=our_{name}" for name in set(re.findall(r"our_(\w+)", driver))]
    files = [folder / "driver.c", STOCK / "third_party/darwin" / source]
    flags = ["-w", "-O2", "-ffp-contract=off", "-lm", *renames]
    subprocess.run([tool("clang"), *files, *flags, "-o", folder / "driver"], check=True)
    return int(subprocess.check_output([folder / "driver"]))


def test_products_and_quotients_of_ordinary_and_special_values(tmp_path):
    assert wrong_results(COMPLEX, "complex_arithmetic.c", tmp_path) == 0


def test_wide_integers_and_floats_at_every_power_of_two(tmp_path):
    assert wrong_results(WIDE, "wide_arithmetic.c", tmp_path) == 0
