// Remembers who asked for each large block of memory.
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <string.h>

#include "memory.h"

enum { MAX_BLOCKS = 1 << 17, MAX_FRAMES = 8, GRAIN = 4096 };

// In order of address. One that finds no room is still counted, but under no library's name.
static struct block {
  uintptr_t start, end;
  const char *owner;
} blocks[MAX_BLOCKS];
static size_t count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static size_t first_ending_after(uintptr_t address) {
  size_t low = 0, high = count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (blocks[middle].end > address)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

void set_owner(const void *address, size_t size, const char *owner) {
  uintptr_t start = (uintptr_t)address & -GRAIN, end = ((uintptr_t)address + size) & -GRAIN;
  struct block pieces[3];
  size_t added = 0;
  if (!watching_memory || start >= end) return;
  pthread_mutex_lock(&lock);
  size_t first = first_ending_after(start), last = first;
  while (last < count && blocks[last].start < end) last++;
  if (first < last && blocks[first].start < start)
    pieces[added++] = (struct block){blocks[first].start, start, blocks[first].owner};
  if (owner) pieces[added++] = (struct block){start, end, owner};
  if (first < last && blocks[last - 1].end > end)
    pieces[added++] = (struct block){end, blocks[last - 1].end, blocks[last - 1].owner};
  if (first + added + count - last <= MAX_BLOCKS) {
    memmove(blocks + first + added, blocks + last, (count - last) * sizeof *blocks);
    memcpy(blocks + first, pieces, added * sizeof *blocks);
    count = first + added + count - last;
  }
  pthread_mutex_unlock(&lock);
}

const char *block_owner(uintptr_t address, uintptr_t *end) {
  pthread_mutex_lock(&lock);
  size_t index = first_ending_after(address);
  struct block next = index < count ? blocks[index] : (struct block){.start = UINTPTR_MAX};
  pthread_mutex_unlock(&lock);
  bool inside = next.start <= address;
  lower(end, inside ? next.end : next.start);
  return inside ? next.owner : NULL;
}

// The name of the Linux file that is loaded there. Unlike dladdr, this takes no lock.
static const char *linux_file(uintptr_t address, uintptr_t *end) {
  struct dl_find_object found;
  if (_dl_find_object((void *)address, &found)) return NULL;
  lower(end, __builtin_align_up((uintptr_t)found.dlfo_map_end, GRAIN));
  return basename(found.dlfo_link_map->l_name);
}

const char *library_owner(uintptr_t address, uintptr_t *end) {
  static const char data[] = "libraries' own data";
  const struct image *image = image_at((void *)address);
  if (image) return lower(end, (uintptr_t)image->base + image->size), data;
  const char *file = linux_file(address, end);
  // The program has no name. The rest of Linux stands for what iOS shares among all apps.
  return !file ? NULL : !*file || strstr(file, "python") ? data : NOT_ON_IOS;
}

const char *calling_library(void) {
  void *frames[MAX_FRAMES];
  int depth = walk_frames(__builtin_frame_address(0), frames, MAX_FRAMES);
  for (int index = 0; index < depth; index++) {
    const struct image *image = image_at(frames[index]);
    if (image && !image->stand_in) return basename(image->path);
    const char *file = linux_file((uintptr_t)frames[index], &(uintptr_t){0});
    if (!file || !strcmp(file, "libloader.so") || !strcmp(file, "libc.so.6")) continue;
    if (strstr(file, "openblas")) return NOT_ON_IOS;
    return program ? NULL : "Python's heap";
  }
  return NULL;
}
