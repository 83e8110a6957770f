// Streams and formatting. A FILE is glibc's, so that Python and Mach-O code share their buffers.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <xlocale.h>

#include "shim.h"

FORWARD("",
        "__stdinp=stdin __stdoutp=stdout __stderrp=stderr fclose fflush fileno feof ferror clearerr "
        "fread fwrite fgetc getc getchar ungetc fgets getline fputc putc putchar fputs puts fseek "
        "fseeko ftell ftello rewind setbuf setvbuf flockfile funlockfile tmpfile fdopen "
        "fdopen$DARWIN_EXTSN=fdopen open_memstream");

FILE *linux_fopen(const char *, const char *);
FILE *linux_freopen(const char *, const char *, FILE *);
int linux_vfprintf(FILE *, const char *, struct linux_va_list *);
int linux_vsnprintf(char *, size_t, const char *, struct linux_va_list *);
int linux_vasprintf(char **, const char *, struct linux_va_list *);
int linux___isoc99_vsscanf(const char *, const char *, struct linux_va_list *);
int linux___isoc99_vfscanf(FILE *, const char *, struct linux_va_list *);
_Noreturn void linux___chk_fail(void);

FILE *fopen(const char *path, const char *mode) { return checked_pointer(linux_fopen(path, mode)); }

FILE *fopen_extended(const char *, const char *) __asm__("_fopen$DARWIN_EXTSN");
FILE *fopen_extended(const char *path, const char *mode) { return fopen(path, mode); }

FILE *freopen(const char *path, const char *mode, FILE *stream) {
  return checked_pointer(linux_freopen(path, mode, stream));
}

// Apple's long double is double, so %Lf must become %lf.
static char *without_long_double(char *format) {
  for (char *at = format; (at = strchr(at, '%')) && at[1]; at += *at != 0) {
    at += 1 + strspn(at + 1, "0123456789$#-+ '.*");
    if (*at == 'L') *at = 'l';
  }
  return format;
}
#define LINUX_FORMAT(format) \
  (strchr(format, 'L') ? without_long_double(strcpy(alloca(strlen(format) + 1), format)) : format)
#define FORMATTED LINUX_FORMAT(format), LINUX_VA_LIST(arguments)

int vfprintf(FILE *stream, const char *format, va_list arguments) {
  return linux_vfprintf(stream, FORMATTED);
}
int vsnprintf(char *text, size_t size, const char *format, va_list arguments) {
  return linux_vsnprintf(text, size, FORMATTED);
}
int vasprintf(char **text, const char *format, va_list arguments) {
  return linux_vasprintf(text, FORMATTED);
}
int vsscanf(const char *text, const char *format, va_list arguments) {
  return linux___isoc99_vsscanf(text, FORMATTED);
}
int vfscanf(FILE *stream, const char *format, va_list arguments) {
  return linux___isoc99_vfscanf(stream, FORMATTED);
}
int vprintf(const char *format, va_list arguments) { return vfprintf(stdout, format, arguments); }
int vsprintf(char *text, const char *format, va_list arguments) {
  return vsnprintf(text, INT32_MAX, format, arguments);
}

int printf(const char *format, ...) { WITH_ARGUMENTS(format, vprintf(format, arguments)); }
int fprintf(FILE *stream, const char *format, ...) {
  WITH_ARGUMENTS(format, vfprintf(stream, format, arguments));
}
int sprintf(char *text, const char *format, ...) {
  WITH_ARGUMENTS(format, vsprintf(text, format, arguments));
}
int snprintf(char *text, size_t size, const char *format, ...) {
  WITH_ARGUMENTS(format, vsnprintf(text, size, format, arguments));
}
int asprintf(char **text, const char *format, ...) {
  WITH_ARGUMENTS(format, vasprintf(text, format, arguments));
}
int sscanf(const char *text, const char *format, ...) {
  WITH_ARGUMENTS(format, vsscanf(text, format, arguments));
}
int fscanf(FILE *stream, const char *format, ...) {
  WITH_ARGUMENTS(format, vfscanf(stream, format, arguments));
}

// The system's log is standard error, where Xcode's console would show it too.
void vsyslog(int priority, const char *format, va_list arguments) {
  fputs("syslog: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
}

void syslog(int priority, const char *format, ...) {
  WITH_ARGUMENTS(format, vsyslog(priority, format, arguments));
}

// The C locale is the only one; see locale.c.
int snprintf_l(char *text, size_t size, locale_t locale, const char *format, ...) {
  WITH_ARGUMENTS(format, vsnprintf(text, size, format, arguments));
}
int asprintf_l(char **text, locale_t locale, const char *format, ...) {
  WITH_ARGUMENTS(format, vasprintf(text, format, arguments));
}
int sscanf_l(const char *text, locale_t locale, const char *format, ...) {
  WITH_ARGUMENTS(format, vsscanf(text, format, arguments));
}

// The forms that _FORTIFY_SOURCE calls. `room` is the size that the compiler knows `text` to have.
int __vsnprintf_chk(char *text, size_t size, int flags, size_t room, const char *format,
                    va_list arguments) {
  if (size > room) linux___chk_fail();
  return vsnprintf(text, size, format, arguments);
}

int __vsprintf_chk(char *text, int flags, size_t room, const char *format, va_list arguments) {
  int length = vsnprintf(text, room < INT32_MAX ? room : INT32_MAX, format, arguments);
  if (length >= 0 && (size_t)length >= room) linux___chk_fail();
  return length;
}

int __snprintf_chk(char *text, size_t size, int flags, size_t room, const char *format, ...) {
  WITH_ARGUMENTS(format, __vsnprintf_chk(text, size, flags, room, format, arguments));
}

int __sprintf_chk(char *text, int flags, size_t room, const char *format, ...) {
  WITH_ARGUMENTS(format, __vsprintf_chk(text, flags, room, format, arguments));
}
