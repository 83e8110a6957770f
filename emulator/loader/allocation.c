// Replaces glibc's ways to take memory and give it back, so that both are seen. libSystem ends
// here too.
#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "memory.h"

// Finding the owner of a smaller block would cost too much.
enum { LARGE = 16384 };

void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);
void __libc_free(void *);

static bool is_followed(size_t size) { return watching_memory && size >= LARGE; }

static void *taken(void *block, size_t size) {
  if (block && block != MAP_FAILED && is_followed(size)) {
    set_owner(block, size, calling_library());
    before_taking();
  }
  return block;
}

static void release(void *block, size_t size) {
  before_releasing(block, size);
  if (is_followed(size)) set_owner(block, size, NULL);
}

EXPORT void *malloc(size_t size) {
  return is_followed(size) ? taken(__libc_malloc(size), size) : __libc_malloc(size);
}

EXPORT void *calloc(size_t count, size_t size) {
  return taken(__libc_calloc(count, size), count * size);
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t size) {
  if (alignment < sizeof(void *) || alignment & (alignment - 1)) return EINVAL;
  void *block = taken(__libc_memalign(alignment, size), size);
  if (block) *result = block;
  return block ? 0 : ENOMEM;
}

static void before_resizing(char *block, size_t before, size_t after) {
  if (after < before) before_releasing(block + after, before - after);
  if (is_followed(before)) set_owner(block, before, NULL);
}

EXPORT void *realloc(void *block, size_t size) {
  if (!watching_memory) return __libc_realloc(block, size);
  before_resizing(block, malloc_usable_size(block), size);
  return taken(__libc_realloc(block, size), size);
}

EXPORT void free(void *block) {
  if (watching_memory && block) release(block, malloc_usable_size(block));
  __libc_free(block);
}

EXPORT void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
  if (flags & MAP_FIXED) release(address, size);
  void *mapped = (void *)syscall(SYS_mmap, address, size, protection, flags, file, offset);
  return flags & MAP_ANONYMOUS && protection ? taken(mapped, size) : mapped;
}
EXPORT __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));

EXPORT int munmap(void *address, size_t size) {
  release(address, size);
  return syscall(SYS_munmap, address, size);
}

EXPORT void *mremap(void *address, size_t before, size_t after, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  void *wanted = flags & MREMAP_FIXED ? va_arg(arguments, void *) : NULL;
  va_end(arguments);
  bool owned = block_owner((uintptr_t)address, &(uintptr_t){0});
  before_resizing(address, before, after);
  void *moved = (void *)syscall(SYS_mremap, address, before, after, flags, wanted);
  return owned ? taken(moved, after) : moved;
}

EXPORT int madvise(void *address, size_t size, int advice) {
  if (advice == MADV_DONTNEED) before_releasing(address, size);
  return syscall(SYS_madvise, address, size, advice);
}
