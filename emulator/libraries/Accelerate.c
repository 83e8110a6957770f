// Stands for Accelerate's CBLAS and LAPACK, with Debian's OpenBLAS.
//
// LAPACK takes only pointers. In the CBLAS functions below, every int that is passed on the stack
// comes last or before a pointer, so Apple's tighter packing puts it where Linux does.
#include "stand_in.h"

#define REAL(F, name) F(s##name) F(d##name)
#define COMPLEX(F, name) F(c##name) F(z##name)
#define ALL(F, name) REAL(F, name) COMPLEX(F, name)

#define CBLAS(F)                                                                              \
  ALL(F, axpy) ALL(F, copy) ALL(F, scal) ALL(F, swap) ALL(F, gemm) ALL(F, gemv) ALL(F, syrk)  \
  ALL(F, trsm) ALL(F, trmm) REAL(F, dot) REAL(F, ger) REAL(F, nrm2) REAL(F, asum)             \
  COMPLEX(F, dotc_sub) COMPLEX(F, dotu_sub)

#define LAPACK(F)                                                                             \
  ALL(F, geev) ALL(F, gels) ALL(F, gelsd) ALL(F, gelss) ALL(F, gelsy) ALL(F, geqrf)           \
  ALL(F, gesdd) ALL(F, gesv) ALL(F, gesvd) ALL(F, getrf) ALL(F, getri) ALL(F, getrs)          \
  ALL(F, potrf) ALL(F, potri) ALL(F, potrs) ALL(F, sytrf) ALL(F, sytrs) ALL(F, trtrs)         \
  REAL(F, orgqr) REAL(F, ormqr) REAL(F, syevd) COMPLEX(F, heevd) COMPLEX(F, hetrf)            \
  COMPLEX(F, hetrs) COMPLEX(F, ungqr) COMPLEX(F, unmqr)

// The classic names. Fortran's BLAS names are left out, because the App Store refuses them.
#define C_NAME(name) "cblas_" #name " "
#define FORTRAN_NAME(name) #name "_ "
FORWARD("libopenblas.so.0", CBLAS(C_NAME) LAPACK(FORTRAN_NAME));

// The names that iOS 16.4 added. SciPy uses the first kind, and NumPy those with 64-bit integers.
FORWARD("libopenblas.so.0", "cblas_*$NEWLAPACK= *$NEWLAPACK=_");
FORWARD("libopenblas64.so.0", "cblas_*$NEWLAPACK$ILP64= *$NEWLAPACK$ILP64=_");
