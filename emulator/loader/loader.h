// The loader does dyld's job inside an arm64 Linux process. This is what its files share.
#pragma once
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "macho.h"

#define EXPORT __attribute__((visibility("default")))
#define PYTHON "@rpath/Python.framework/Python"

enum { MAX_IMAGES = 512, MAX_SEGMENTS = 32, MAX_LIBRARIES = 128, MAX_RPATHS = 32 };

struct bytes {
  const uint8_t *start;
  size_t size;
};

// A library that an image links against. `image` is null for a weak one that is missing.
struct dependency {
  const char *name;
  uint32_t command;
  struct image *image;
};

// One mapped Mach-O file.
struct image {
  char *path;
  const char *install_name;
  dev_t device;
  ino_t inode;
  bool stand_in;  // one of our replacements for a system library
  bool hidden;    // opened with RTLD_LOCAL
  bool initialized;

  struct bytes file;   // the whole file
  struct bytes slice;  // its arm64 part
  uint8_t *base;       // the mapped header
  size_t size;
  intptr_t slide;

  const struct mach_header *header;
  uint32_t platform;
  uint64_t entry;
  const struct segment *segments[MAX_SEGMENTS];
  struct dependency libraries[MAX_LIBRARIES];
  const char *rpaths[MAX_RPATHS];
  int segment_count, library_count, rpath_count;
  struct bytes signature, exports, chains, rebases, binds, weak_binds, lazy_binds;
  struct bytes symbols, strings, function_starts;
  struct bytes thread_template;

  const struct image *loaded_by;  // whose rpaths apply after its own
};

#define FOR_EACH_SECTION(image, each)                                      \
  for (int index_ = 0; index_ < (image)->segment_count; index_++)          \
    for (const struct section *each = (image)->segments[index_]->sections; \
         each < (image)->segments[index_]->sections + (image)->segments[index_]->nsects; each++)

static inline uint8_t *address_of(const struct image *image, const struct section *section) {
  return (uint8_t *)(section->addr + image->slide);
}

// load.c. Images are never unloaded, so the first `image_count` can be read without a lock.
extern struct image *images[MAX_IMAGES];
extern _Atomic int image_count;
extern struct image *program, *libsystem;
extern int program_argc;
extern char **program_argv;
const char *setting(const char *name);
struct image *load(const char *name, const struct image *caller, bool hidden, bool only_loaded);
const char *load_error(void);
_Noreturn void refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));
struct image *image_at(const void *address);

// image.c
bool is_macho(const char *path);
void map_image(struct image *image);
void protect_image(const struct image *image);
void unmap_image(struct image *image);
struct bytes section_named(const struct image *image, const char *segment, const char *name);

// signature.c
void verify_signature(const struct image *image);

// exports.c
void *find_export(const struct image *image, const char *name);
void *find_anywhere(const char *name, int first);
void *bind_import(const struct image *image, int ordinal, const char *name, bool optional);

// stand_ins.c
void *find_forwarded(const struct image *image, const char *name);
void *find_lacking(const struct image *image, const char *name);
const char *lacking_at(const void *address);

// fixups.c
void apply_fixups(const struct image *image);

// thread_locals.c
void prepare_thread_locals(struct image *image, int index);

// linux_dlfcn.c
void *glibc_function(const char *name);
#define GLIBC(name) ((__typeof__(name) *)glibc_function(#name))
void *linux_dlopen(const char *name, int mode);
void *linux_dlsym(void *handle, const char *name);

// stacks.c
struct stack {
  uint8_t *low, *high;
};
extern __thread struct stack this_stack;
enum { STACK_GUARD = 1 << 20 };
int darwin_create_thread(pthread_t *thread, size_t size, bool detached, void *(*function)(void *),
                         void *argument);

// names.c
const char *symbol_before(const struct image *image, const void *address, const uint8_t **start);
void describe_address(const void *address, char *text, size_t size);

// crash.c
void watch_for_crashes(void);
int walk_frames(void *const *frame, void **addresses, int limit);

// darwin_dlfcn.c
int index_of(const void *handle);
void *darwin_dlsym(void *handle, const char *name);
int darwin_dlclose(void *handle);
const char *darwin_dlerror(void);
