// Measures what xnu's ledger calls phys_footprint (osfmk/kern/task.c): the task's anonymous pages,
// resident or compressed. A changed page of a private mapping is one, and a file's page is not.
// Its other terms are page tables, a two-thousandth of the rest, and memory that is not emulated.
//
// Nothing here allocates. The caller lets in one thread at a time.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "memory.h"

enum { IOS_PAGE = 16384, HIGH_DESCRIPTOR = 200 };
// The bits of an entry in /proc/PID/pagemap.
#define PRESENT (1ul << 63)
#define SWAPPED (1ul << 62)
#define OF_A_FILE (1ul << 61)
#define EXCLUSIVE (1ul << 56)

static int pagemap, status;

// A copy that leaves the program the numbers that it would have had.
int out_of_the_way(int file) { return fcntl(file, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR); }

static int keep_open(const char *path) {
  int file = open(path, O_RDONLY), kept = out_of_the_way(file);
  close(file);
  return kept;
}

bool open_counters(void) {
  return (pagemap = keep_open("/proc/self/pagemap")) >= 0 &&
         (status = keep_open("/proc/self/status")) >= 0;
}

static long next_field(const char **text, const char *name) {
  const char *found = strstr(*text, name);
  return found ? atol(*text = found + strlen(name)) * 1024 : 0;
}

struct linux_usage linux_usage(void) {
  static char text[1 << 16];
  ssize_t size = pread(status, text, sizeof text - 1, 0);
  text[size < 0 ? 0 : size] = 0;
  const char *rest = text;
  long resident = next_field(&rest, "RssAnon:"), shared = next_field(&rest, "RssShmem:");
  return (struct linux_usage){resident + next_field(&rest, "VmSwap:"), shared};
}

struct tally {
  long on_ios, on_linux;
  uintptr_t counted_to;  // so that neighbours do not both pay for one of iOS's pages
};

// A page that was only read is Linux's one page of zeros. xnu gives it memory, so it counts.
static void count_pages(struct tally *tally, uintptr_t start, uintptr_t end, uint64_t unwanted) {
  static uint64_t entries[8192];
  const uintptr_t page = getpagesize(), unit = page > IOS_PAGE ? page : IOS_PAGE;
  for (uintptr_t at = start & -page; at < end;) {
    uintptr_t size = (end - at + page - 1) / page * sizeof *entries;
    lower(&size, sizeof entries);
    ssize_t got = pread(pagemap, entries, size, at / page * sizeof *entries);
    if (got <= 0) return;
    for (uint64_t *entry = entries; entry < entries + got / sizeof *entries; entry++, at += page) {
      if (!(*entry & (PRESENT | SWAPPED)) || *entry & unwanted) continue;
      if (*entry & (EXCLUSIVE | SWAPPED)) tally->on_linux += page;
      if (at < tally->counted_to) continue;
      tally->on_ios += unit;
      tally->counted_to = (at & -unit) + unit;
    }
  }
}

long missed_by_linux(const void *address, size_t size) {
  struct tally tally = {0};
  count_pages(&tally, (uintptr_t)address, (uintptr_t)address + size, OF_A_FILE);
  return tally.on_ios - tally.on_linux;
}

static void charge(struct footprint *footprint, const char *name, long bytes) {
  struct holder *holder = footprint->holders, *end = holder + footprint->count;
  if (footprint->count >= MAX_HOLDERS - 1) name = "others";
  while (holder < end && strcmp(holder->name, name)) holder++;
  if (holder == end) {
    strlcpy(holder->name, name, sizeof holder->name);
    holder->bytes = 0;
    footprint->count++;
  }
  holder->bytes += bytes;
  footprint->total += bytes;
}

// A line is START-END rwxp OFFSET DEVICE INODE PATH.
static void measure_mapping(struct footprint *footprint, struct tally *tally, char *line) {
  static char changed[sizeof footprint->holders->name];
  uintptr_t at = strtoul(line, &line, 16), end = strtoul(line + 1, &line, 16);
  const char *access = line + 1, *path = strchr(line, '/');
  bool shared = access[3] == 's', anonymous = !path || !strcmp(path, "/dev/zero (deleted)");
  if (access[2] == 'x' || !strncmp(access, "---", 3) || (shared && !anonymous)) return;
  for (uintptr_t next = end; at < end; at = next, next = end) {
    const char *owner = block_owner(at, &next) ?: library_owner(at, &next);
    if (owner && !strcmp(owner, NOT_ON_IOS)) continue;
    tally->on_ios = 0;
    count_pages(tally, at, next, shared ? 0 : OF_A_FILE);
    if (!tally->on_ios) continue;
    if (!owner && !anonymous) {
      snprintf(changed, sizeof changed, "changed pages of %s", basename(path));
      owner = changed;
    }
    charge(footprint, owner ?: "small blocks", tally->on_ios);
  }
}

// qemu writes this list itself, and puts only the program's mappings in it. Their addresses are
// the same for Linux, which writes the page map.
bool measure(struct footprint *footprint) {
  static char text[4 * PATH_MAX];
  struct tally tally = {0};
  int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  if (maps < 0) return false;
  footprint->total = footprint->count = 0;
  for (ssize_t held = 0, got; (got = read(maps, text + held, sizeof text - held)) > 0;) {
    char *line = text, *end = text + held + got;
    for (char *stop; (stop = memchr(line, '\n', end - line)); line = stop + 1) {
      *stop = 0;
      measure_mapping(footprint, &tally, line);
    }
    memmove(text, line, held = end - line);
  }
  close(maps);
  return true;
}
