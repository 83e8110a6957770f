// What every stand-in for a system library uses. Stand-ins are compiled as Mach-O against Apple's
// headers, so they receive Apple's types and calling convention. They reach the Linux function
// NAME by calling linux_NAME, which they must declare with Linux's types.
#pragma once
#include <stdarg.h>
#include <stddef.h>

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define COUNT(array) (sizeof(array) / sizeof *(array))
#pragma GCC visibility push(default)

// Exports names that need no translation. The loader binds them straight to a Linux library, or
// to whatever is loaded if `library` is "". Each word is NAME, NAME=LINUX_NAME, PREFIX*, or
// PREFIX*SUFFIX=ENDING, for names whose Linux form has that ending in place of the suffix.
//
// A function qualifies if its types, constants and error numbers are the same on both systems, it
// is not variadic, and no two neighbouring arguments on the stack are narrower than 8 bytes.
#define FORWARD(library, names)                                                           \
  __attribute__((used, section("__TEXT,__forwards"), aligned(1))) static const char JOIN( \
      forwards_, __COUNTER__)[] = library "\0" names

// Apple passes all variadic arguments on the stack. Linux's va_list reads them from there too,
// once it believes that the registers are used up.
struct linux_va_list {
  void *stack, *general_top, *vector_top;
  int general_offset, vector_offset;
};
#define LINUX_VA_LIST(arguments) (&(struct linux_va_list){.stack = (arguments)})

// The body of a variadic function that returns `call`, in which `arguments` is its va_list.
#define WITH_ARGUMENTS(last, call) \
  va_list arguments;               \
  va_start(arguments, last);       \
  return call
