// Stands for libiconv, which every library that rustc links names, with glibc's.
#include <errno.h>

#include "stand_in.h"

FORWARD("", "iconv_open iconv_close");

size_t linux_iconv(void *, char **, size_t *, char **, size_t *);
int emulator_linux_error(int darwin_error);

// Its other errors have the same numbers on both systems.
size_t iconv(void *converter, char **input, size_t *left, char **output, size_t *room) {
  size_t result = linux_iconv(converter, input, left, output, room);
  if (result == (size_t)-1 && errno == emulator_linux_error(EILSEQ)) errno = EILSEQ;
  return result;
}
