// Uses a known amount of memory, in the way that its argument names.
#include <dispatch/dispatch.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MB = 1000000, SIZE = 64 * MB, PAGE = 16384 };
#define CASE(name) if (!strcmp(words[1], name))

static char *touch(char *block, size_t size, size_t step) {
  for (size_t at = 0; at < size; at += step) ((volatile char *)block)[at] = 1;
  return block;
}

static char *use(size_t size) { return touch(malloc(size), size, 1024); }

static void look_at(volatile char *block, size_t size) {
  for (size_t at = 0; at < size; at += 4096) block[at];
}

static char *map(int flags) {
  return mmap(NULL, SIZE, PROT_READ | PROT_WRITE, flags, open("weights", O_RDWR), 0);
}

static dispatch_semaphore_t ready, done;

static void *hold(void *on_stack) {
  char *block = on_stack ? touch(alloca(SIZE / 4), SIZE / 4, 1024) : use(SIZE / 4);
  dispatch_semaphore_signal(ready);
  dispatch_semaphore_wait(done, DISPATCH_TIME_FOREVER);
  if (!on_stack) free(block);
  return NULL;
}

static void hold_in_threads(void *on_stack) {
  pthread_t threads[4];
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 32 << 20);
  ready = dispatch_semaphore_create(0), done = dispatch_semaphore_create(0);
  for (int i = 0; i < 4; i++) pthread_create(&threads[i], &attributes, hold, on_stack);
  for (int i = 0; i < 4; i++) dispatch_semaphore_wait(ready, DISPATCH_TIME_FOREVER);
  for (int i = 0; i < 4; i++) dispatch_semaphore_signal(done);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
}

static void *use_small_blocks(void) {
  void **list = NULL;
  for (int i = 0; i < SIZE / 2000; i++) {
    void **next = (void **)use(2000);
    *next = list, list = next;
  }
  return list;
}

static void free_all(void **list) {
  for (void **next; list; list = next) next = *list, free(list);
}

static void say_level(void *source) {
  char text[] = {'0' + dispatch_source_get_data(source), ' '};
  write(1, text, sizeof text);
}

static dispatch_source_t source_for(uintptr_t mask) {
  dispatch_source_t source =
      dispatch_source_create(DISPATCH_SOURCE_TYPE_MEMORYPRESSURE, 0, mask, 0);
  dispatch_set_context(source, source);
  dispatch_source_set_event_handler_f(source, say_level);
  return source;
}

static void say_handler() { write(1, "handler", 7); }

int main(int count, char **words) {
  CASE("touched") use(SIZE);
  CASE("untouched") malloc(SIZE), calloc(SIZE, 1);
  CASE("read") use(SIZE / 2), free(use(SIZE / 4)), look_at(calloc(SIZE / 2, 1), SIZE / 2);
  CASE("spike") free(use(200 * MB));
  CASE("sparse") free(use(SIZE / 2)), free(touch(malloc(SIZE), SIZE, PAGE));
  CASE("shrunk") realloc(use(SIZE), 1);
  CASE("unmapped") munmap(touch(map(MAP_PRIVATE), SIZE, 4096), SIZE);
  CASE("one-by-one") for (int i = 0; i < 8; i++) free(use(SIZE / 4));
  CASE("small") free_all(use_small_blocks());
  CASE("holes") {
    void *list = use_small_blocks();
    use(2000);
    free_all(list);
    touch(map(MAP_PRIVATE), SIZE, 4096);
  }
  CASE("clean") look_at(map(MAP_PRIVATE), SIZE);
  CASE("dirtied") look_at(touch(map(MAP_PRIVATE), SIZE / 2, 4096), SIZE);
  CASE("shared") touch(map(MAP_SHARED), SIZE, 4096);
  CASE("threads") hold_in_threads(NULL);
  CASE("stacks") hold_in_threads("");
  CASE("redirected") dup2(open("weights", O_WRONLY), 2), use(SIZE), _exit(0);
  CASE("signal") raise(SIGTERM);
  CASE("waiting") {
    atexit(say_handler);
    signal(SIGTERM, say_handler);
    use(SIZE);
    dispatch_semaphore_wait(dispatch_semaphore_create(0), DISPATCH_TIME_FOREVER);
  }
  CASE("sources") {
    dispatch_activate(source_for(DISPATCH_MEMORYPRESSURE_WARN));
    dispatch_resume(source_for(DISPATCH_MEMORYPRESSURE_WARN | DISPATCH_MEMORYPRESSURE_CRITICAL));
    dispatch_activate(source_for(DISPATCH_MEMORYPRESSURE_NORMAL));
    source_for(DISPATCH_MEMORYPRESSURE_WARN);
    dispatch_source_t cancelled = source_for(DISPATCH_MEMORYPRESSURE_WARN);
    dispatch_activate(cancelled);
    dispatch_source_cancel(cancelled);
    dispatch_release(cancelled);
    for (int i = 0; i < 2; i++) free(use(SIZE)), free(use(MB));
  }
}
