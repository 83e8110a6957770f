// Replaces glibc's dlopen and its kin, so that an unmodified Linux Python imports Mach-O modules.
#include <dlfcn.h>

#include "loader.h"

static __thread const char *error;

// dlsym cannot find its own original, but dlvsym is not replaced.
void *glibc_function(const char *name) {
  return dlvsym(RTLD_NEXT, name, "GLIBC_2.34") ?: dlvsym(RTLD_NEXT, name, "GLIBC_2.17");
}

void *linux_dlopen(const char *name, int mode) { return GLIBC(dlopen)(name, mode); }

void *linux_dlsym(void *handle, const char *name) { return GLIBC(dlsym)(handle, name); }

EXPORT void *dlopen(const char *name, int mode) {
  error = NULL;
  if (!name || !is_macho(name)) return linux_dlopen(name, mode);
  // An app has it loaded from the start, so a module may look its symbols up without linking it.
  load(PYTHON, NULL, false, false);
  // CPython asks for neither RTLD_LOCAL nor RTLD_GLOBAL, which on Darwin means the latter.
  struct image *image = load(name, NULL, false, mode & RTLD_NOLOAD);
  error = image ? NULL : load_error();
  return image;
}

EXPORT void *dlsym(void *handle, const char *name) {
  error = NULL;
  if (index_of(handle) < 0) return linux_dlsym(handle, name);
  void *found = darwin_dlsym(handle, name);
  error = darwin_dlerror();
  return found;
}

EXPORT int dlclose(void *handle) {
  return index_of(handle) < 0 ? GLIBC(dlclose)(handle) : darwin_dlclose(handle);
}

EXPORT char *dlerror(void) {
  char *theirs = GLIBC(dlerror)(), *ours = (char *)error;
  error = NULL;
  return ours ?: theirs;
}
