// What the files that watch the app's memory share.
#pragma once
#include <limits.h>

#include "loader.h"

static inline void lower(uintptr_t *value, uintptr_t most) {
  if (*value > most) *value = most;
}

// memory_watch.c. Memory only falls when some is given back, so a look before that finds each peak.
extern bool watching_memory;
void watch_memory(void);
void before_taking(void);
void before_releasing(const void *address, size_t size);

// owners.c. An owner is a name in the report, or null if none is known. A function that takes `end`
// lowers it to where its answer stops being true.
#define NOT_ON_IOS ""
void set_owner(const void *address, size_t size, const char *owner);
const char *block_owner(uintptr_t address, uintptr_t *end);
const char *library_owner(uintptr_t address, uintptr_t *end);
const char *calling_library(void);

// footprint.c
enum { MAX_HOLDERS = 128 };
struct footprint {
  long total;
  int count;
  struct holder {
    char name[NAME_MAX + 32];
    long bytes;
  } holders[MAX_HOLDERS];
};
// Linux's own counts, which are quick to read but include qemu.
struct linux_usage {
  long anonymous, shared;
};
int out_of_the_way(int file);
bool open_counters(void);
struct linux_usage linux_usage(void);
long missed_by_linux(const void *address, size_t size);
bool measure(struct footprint *footprint);
