// Finds the peak of the app's memory and reports it. With a limit, it warns and kills as xnu does.
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "memory.h"

enum {
  WARNING_PERCENT = 80,  // xnu's PHYS_FOOTPRINT_WARNING_LEVEL
  BYTES_PER_LOOK = 256 << 10,
  POLL_MICROSECONDS = 5000,
  OWN_MAPPING = 128 << 10,
  HELPER_STACK = 512 << 10,
};

bool watching_memory;
static const char *form;  // line, table or json
static long limit;
static int output;  // standard error as it was at the start, since pytest redirects it

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread bool looking;
static struct footprint now, peak;
static bool warned;
static int warnings;
static void (*_Atomic handle_warning)(void);
static sem_t warning_sent, warning_handled;

// The one line that a terminal gets must cost little, and must not stop a run.
static bool is_unasked(void) { return !strcmp(form, "line"); }

static struct timespec in_seconds(int seconds) {
  struct timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  time.tv_sec += seconds;
  return time;
}

static double seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

// The largest that is left. qsort may allocate, which a signal handler that exits must not.
static struct holder take_largest(void) {
  struct holder *largest = peak.holders;
  for (int index = 1; index < peak.count; index++)
    if (peak.holders[index].bytes > largest->bytes) largest = &peak.holders[index];
  struct holder taken = *largest;
  *largest = peak.holders[--peak.count];
  for (char *each = taken.name; *each; each++)
    if ((uint8_t)*each < ' ' || *each == '"' || *each == '\\') *each = '?';
  return taken;
}

// Integers, since the app's locale may have another decimal point.
#define MB(bytes) ((bytes) + 50000) / 1000000, ((bytes) + 50000) / 100000 % 10

static void report(bool killed) {
  static char text[sizeof peak * 2];
  char *end = text;
  if (!strcmp(form, "json")) {
    end += sprintf(end, "\n{\"peak\": %ld, \"killed\": %s, \"warnings\": %d, \"holders\": {",
                   peak.total, killed ? "true" : "false", warnings);
    while (peak.count) {
      struct holder holder = take_largest();
      end += sprintf(end, "\"%s\": %ld%s", holder.name, holder.bytes, peak.count ? ", " : "");
    }
    end = stpcpy(end, "}}\n");
  } else {
    if (killed) end += sprintf(end, "\nKilled: over the memory limit of %ld.%ld MB.\n", MB(limit));
    end += sprintf(end, "Peak memory: %ld.%ld MB\n", MB(peak.total));
    while (peak.count && !strcmp(form, "table")) {
      struct holder holder = take_largest();
      if (holder.bytes >= 50000)
        end += sprintf(end, "%7ld.%ld MB  %s\n", MB(holder.bytes), holder.name);
    }
    if (warnings) end += sprintf(end, "Warnings of low memory: %d\n", warnings);
  }
  // A reader that has gone must not change how the run ends.
  struct sigaction before;
  sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, &before);
  TEMP_FAILURE_RETRY(write(output, text, end - text));
  sigaction(SIGPIPE, &before, NULL);
}

static bool deserves_warning(long bytes) { return limit && bytes > limit / 100 * WARNING_PERCENT; }

// The app's handlers get a second, in which its other threads can neither take nor free much.
static void warn(void) {
  struct timespec deadline = in_seconds(1);
  warnings++;
  while (!sem_trywait(&warning_handled)) continue;
  sem_post(&warning_sent);
  TEMP_FAILURE_RETRY(sem_timedwait(&warning_handled, &deadline));
}

static void judge(void) {
  // One warning for each crossing. A device would have sent it before the limit was reached.
  if (deserves_warning(now.total) && !warned) {
    if (now.total > peak.total && now.total <= limit) peak = now;
    warn();
    measure(&now);
  }
  warned = deserves_warning(now.total);
  if (now.total > peak.total) peak = now;
  if (!limit || now.total <= limit) return;
  report(true);
  kill(getpid(), SIGKILL);
}

// Measuring takes milliseconds, so Linux's counts first tell whether it could change anything.
static void update(const void *leaving, size_t size) {
  static struct linux_usage before;
  static long difference;
  static double due;
  struct linux_usage usage = linux_usage();
  long missed = size >= BYTES_PER_LOOK ? missed_by_linux(leaving, size) : 0;
  long guess = usage.anonymous + difference + missed;
  long step = 250000 + peak.total / 100 * (is_unasked() ? 3 : 1);
  double started = seconds();
  if (guess <= peak.total + step && labs(usage.shared - before.shared) <= step && started < due &&
      !(limit && guess > limit) && deserves_warning(guess) == warned)
    return;
  // Apple's malloc gives free pages back by itself.
  malloc_trim(0);
  // If another thread takes memory meanwhile, the next guess must be too high and not too low.
  before = linux_usage();
  if (!measure(&now)) return;
  lower((uintptr_t *)&before.anonymous, linux_usage().anonymous);
  difference = now.total - before.anonymous - missed;
  due = seconds() + 1 + 50 * (seconds() - started);
  judge();
}

static void look(const void *leaving, size_t size) {
  if (looking) return;
  int error = errno;
  looking = true;
  pthread_mutex_lock(&lock);
  if (watching_memory) update(leaving, size);
  pthread_mutex_unlock(&lock);
  looking = false;
  errno = error;
}

// So that a warning does not depend on when Linux runs the thread that polls.
void before_taking(void) {
  if (limit) look(NULL, 0);
}

void before_releasing(const void *address, size_t size) {
  static __thread size_t released;
  if (!watching_memory || (released += size) < BYTES_PER_LOOK) return;
  released = 0;
  look(address, size);
}

static void finish(void) {
  // In a signal handler, the lock's holder may be waiting for the code that was interrupted.
  struct timespec deadline = in_seconds(5);
  if (!watching_memory) return;
  bool locked = !looking && !pthread_mutex_timedlock(&lock, &deadline);
  looking = true;
  if (watching_memory) {
    if (locked && measure(&now)) judge();
    watching_memory = false;
    report(false);
  }
  if (locked) pthread_mutex_unlock(&lock);
}

// _exit cannot trim, because a signal handler may call it from within malloc.
__attribute__((destructor)) static void trim_and_finish(void) {
  if (watching_memory) malloc_trim(0);
  finish();
}

// An app that is over its limit does not live to run its exit handlers.
EXPORT void exit(int status) {
  before_taking();
  GLIBC(exit)(status);
  __builtin_unreachable();
}

EXPORT void _exit(int status) {
  finish();
  for (;;) syscall(SYS_exit_group, status);
}
EXPORT void _Exit(int status) { _exit(status); }

EXPORT void darwin_on_memory_warning(void (*handler)(void)) { handle_warning = handler; }

static void *deliver_warnings(void *unused) {
  looking = true;  // The thread that waits for this one holds the lock.
  for (;;) {
    if (sem_wait(&warning_sent)) continue;
    if (handle_warning) handle_warning();
    sem_post(&warning_handled);
  }
}

static void *poll_memory(void *unused) {
  for (;; usleep(POLL_MICROSECONDS)) look(NULL, 0);
}

// The app's signals are for its own threads. A fault is for the thread that caused it.
static bool start_helper(void *(*function)(void *)) {
  static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE, SIGABRT};
  sigset_t blocked, before;
  sigfillset(&blocked);
  for (size_t index = 0; index < sizeof faults / sizeof *faults; index++)
    sigdelset(&blocked, faults[index]);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  int error = darwin_create_thread(&(pthread_t){0}, HELPER_STACK, true, function, NULL);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return !error;
}

int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *);

static void stop_watching(void) { watching_memory = false; }

void watch_memory(void) {
  if (!(form = getenv("TORCHKILN_MEMORY"))) return;
  form = strdup(form);
  limit = atol(setting("TORCHKILN_MEMORY_LIMIT"));
  sem_init(&warning_sent, 0, 0);
  sem_init(&warning_handled, 0, 0);
  watching_memory = open_counters() && (output = out_of_the_way(STDERR_FILENO)) >= 0;
  if (watching_memory && limit)
    watching_memory = start_helper(deliver_warnings) && start_helper(poll_memory);
  if (!watching_memory) {
    if (is_unasked()) return;
    dprintf(2, "loader: memory cannot be measured from /proc/self/pagemap: %m.\n"
               "  Fix: leave out the options for memory.\n");
    _exit(2);
  }
  __register_atfork(NULL, NULL, stop_watching, NULL);
  // iOS unmaps a large block when it is freed. glibc would learn to keep those of up to 32 MB.
  mallopt(M_MMAP_THRESHOLD, OWN_MAPPING);
}
