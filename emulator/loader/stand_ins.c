// The two tables by which a stand-in exports more than it defines. libSystem/stand_in.h writes
// them.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "loader.h"

static void *linux_symbol(const char *library, const char *name) {
  // Some are opened only now, since OpenBLAS alone takes a noticeable time.
  void *handle = *library ? linux_dlopen(library, RTLD_LAZY) : RTLD_DEFAULT;
  if (*library && !handle) refuse("the emulator's Linux root lacks %s", library);
  return linux_dlsym(handle, name);
}

// For a word PREFIX*SUFFIX=ENDING, given its text from the star on.
static void *with_other_ending(const char *library, const char *name, const char *star) {
  const char *ending = strchr(star, '=') + 1;
  int suffix = ending - star - 2, stem = strlen(name) - suffix;
  char other[128];
  if (stem < 0 || strncmp(name + stem, star + 1, suffix)) return NULL;
  snprintf(other, sizeof other, "%.*s%.*s", stem, name, (int)strcspn(ending, " "), ending);
  return linux_symbol(library, other);
}

// Each entry is a library, then a list of the words that stand_in.h describes. Both end with a zero.
void *find_forwarded(const struct image *image, const char *name) {
  struct bytes table = section_named(image, "__TEXT", "__forwards");
  const char *library = (const char *)table.start, *end = library + table.size;
  if (*name++ != '_') return NULL;
  while (library < end) {
    const char *word = library + strlen(library) + 1;
    for (; *word; word += *word == ' ') {
      const char *rest = name;
      while (*rest && *word == *rest) word++, rest++;
      const char *after = word;
      while (*after && *after != ' ') after++;
      if (*word == '*' && word + 1 != after) {
        void *found = with_other_ending(library, name, word);
        if (found) return found;
      } else if (*word == '*' || (!*rest && word == after)) {
        return linux_symbol(library, name);
      }
      if (!*rest && *word == '=') {
        char other[128];
        snprintf(other, sizeof other, "%.*s", (int)(after - word - 1), word + 1);
        return linux_symbol(library, other);
      }
      word = after;
    }
    library = word + 1;
  }
  return NULL;
}

// What the real library has and ours lacks is bound to an address that cannot be read or run.
// The image then loads, as on a device, and the first use of the name is a crash that can name it.
enum { MAX_LACKING = 4096, SPACING = 4096 };
static const char *lacking[MAX_LACKING];
static int lacking_count;
static uint8_t *unmapped;

static bool is_listed(struct bytes text, const char *name) {
  const uint8_t *end = text.start + text.size;
  size_t length = strlen(name);
  for (const uint8_t *at = text.start; at && (at = memmem(at, end - at, name, length)); at++)
    if (at > text.start && strchr(" \n'", at[-1]) && strchr(" \n',", at[length])) return true;
  return false;
}

void *find_lacking(const struct image *image, const char *name) {
  int index = 0;
  if (!is_listed(section_named(image, "__TEXT", "__real_exports"), name)) return NULL;
  if (!unmapped)
    unmapped = mmap(NULL, MAX_LACKING * SPACING, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  while (index < lacking_count && strcmp(lacking[index], name)) index++;
  if (index == MAX_LACKING) refuse("too many imports are lacking from %s", image->install_name);
  if (index == lacking_count) lacking[lacking_count++] = strdup(name);
  return unmapped + index * SPACING;
}

const char *lacking_at(const void *address) {
  size_t index = ((uintptr_t)address - (uintptr_t)unmapped) / SPACING;
  if (index >= (size_t)lacking_count) return NULL;
  return lacking[index] + (lacking[index][0] == '_');
}
