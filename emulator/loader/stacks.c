// Gives every thread a stack of the size that it has on iOS, and a spare one to report a crash on.
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "memory.h"

enum {
  MAIN_STACK = 1 << 20,
  // CPython's configure asks for this on iOS. libSystem names a size for the threads of Mach-O
  // code.
  PYTHON_THREAD_STACK = 16 << 20,
  SIGNAL_STACK = 1 << 20,
};

__thread struct stack this_stack;
int program_argc;
char **program_argv;

static pthread_key_t signal_stack_key;

static void *map_stack(size_t size) {
  uint8_t *guard = mmap(NULL, STACK_GUARD + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (guard == MAP_FAILED || mprotect(guard + STACK_GUARD, size, PROT_READ | PROT_WRITE)) abort();
  return guard + STACK_GUARD;
}

static void free_signal_stack(void *stack) {
  sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
  munmap((uint8_t *)stack - STACK_GUARD, STACK_GUARD + SIGNAL_STACK);
  set_owner(this_stack.low, this_stack.high - this_stack.low, NULL);
}

static void add_signal_stack(void) {
  void *stack = map_stack(SIGNAL_STACK);
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = SIGNAL_STACK}, NULL);
  pthread_setspecific(signal_stack_key, stack);
}

struct thread_start {
  void *(*function)(void *);
  void *argument;
};

static void *start_thread(void *allocated) {
  struct thread_start start = *(struct thread_start *)allocated;
  pthread_attr_t attributes;
  size_t size;
  free(allocated);
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstack(&attributes, (void **)&this_stack.low, &size);
  pthread_attr_destroy(&attributes);
  this_stack.high = this_stack.low + size;
  set_owner(this_stack.low, size, "stacks");
  add_signal_stack();
  return start.function(start.argument);
}

static int create_thread(pthread_t *thread, size_t size, bool detached,
                         struct thread_start wanted) {
  struct thread_start *start = malloc(sizeof *start);
  pthread_attr_t attributes;
  if (!start) return EAGAIN;
  *start = wanted;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes,
                              detached ? PTHREAD_CREATE_DETACHED : PTHREAD_CREATE_JOINABLE);
  // A wide guard, so that a large frame cannot step over it into another thread's stack.
  pthread_attr_setguardsize(&attributes, STACK_GUARD);
  pthread_attr_setstacksize(&attributes,
                            size < (size_t)PTHREAD_STACK_MIN ? (size_t)PTHREAD_STACK_MIN : size);
  int result = GLIBC(pthread_create)(thread, &attributes, start_thread, start);
  if (result) free(start);
  return result;
}

EXPORT int darwin_create_thread(pthread_t *thread, size_t size, bool detached,
                                void *(*function)(void *), void *argument) {
  return create_thread(thread, size, detached, (struct thread_start){function, argument});
}

// The threads of Linux code, which is to say Python's.
EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*function)(void *), void *argument) {
  size_t size = PYTHON_THREAD_STACK;
  int state = PTHREAD_CREATE_JOINABLE;
  if (attributes) {
    pthread_attr_getstacksize(attributes, &size);
    pthread_attr_getdetachstate(attributes, &state);
  }
  return create_thread(thread, size, state == PTHREAD_CREATE_DETACHED,
                       (struct thread_start){function, argument});
}

// From 3.14, Python measures its recursion against this, and glibc knows only the first main stack.
EXPORT int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes) {
  if (!this_stack.low || !pthread_equal(thread, pthread_self()))
    return GLIBC(pthread_getattr_np)(thread, attributes);
  pthread_attr_init(attributes);
  return pthread_attr_setstack(attributes, this_stack.low, this_stack.high - this_stack.low);
}

EXPORT void *darwin_stack_top(void) { return this_stack.high; }

EXPORT size_t darwin_stack_size(void) { return this_stack.high - this_stack.low; }

typedef int main_function(int, char **, char **);
static main_function *linux_main;

static void run_main(void) { exit(linux_main(program_argc, program_argv, environ)); }

static int switch_to_main_stack(int argc, char **argv, char **variables) {
  pthread_attr_t defaults;
  ucontext_t context;
  program_argc = argc, program_argv = argv;
  pthread_attr_init(&defaults);
  pthread_attr_setstacksize(&defaults, PYTHON_THREAD_STACK);
  pthread_setattr_default_np(&defaults);
  pthread_key_create(&signal_stack_key, free_signal_stack);
  add_signal_stack();
  watch_for_crashes();
  this_stack.low = map_stack(MAIN_STACK);
  this_stack.high = this_stack.low + MAIN_STACK;
  watch_memory();
  set_owner(this_stack.low, MAIN_STACK, "stacks");
  getcontext(&context);
  context.uc_stack = (stack_t){.ss_sp = this_stack.low, .ss_size = MAIN_STACK};
  makecontext(&context, run_main, 0);
  return setcontext(&context);
}

// Every Linux program enters its main through this.
EXPORT int __libc_start_main(main_function *main, int argc, char **argv, void *init, void *fini,
                             void *loader_fini, void *stack_end) {
  linux_main = main;
  return GLIBC(__libc_start_main)(switch_to_main_stack, argc, argv, init, fini, loader_fini,
                                  stack_end);
}
