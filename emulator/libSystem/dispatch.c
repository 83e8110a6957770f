// The part of Grand Central Dispatch that thread pools use, and its warnings of low memory.
#include <dispatch/dispatch.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "shim.h"

// One call of dispatch_apply_f. The caller takes turns too, so it finishes even if no worker is
// free.
struct loop {
  void (*function)(void *, size_t);
  void *context;
  size_t count, started, finished;
  struct loop *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t added = PTHREAD_COND_INITIALIZER, completed = PTHREAD_COND_INITIALIZER;
static struct loop *loops;  // those with turns left to start

static void take_turn(struct loop *loop) {
  size_t index = loop->started++;
  if (loop->started == loop->count) {
    struct loop **link = &loops;
    while (*link != loop) link = &(*link)->next;
    *link = loop->next;
  }
  pthread_mutex_unlock(&lock);
  loop->function(loop->context, index);
  pthread_mutex_lock(&lock);
  if (++loop->finished == loop->count) pthread_cond_broadcast(&completed);
}

static void *work(void *unused) {
  pthread_mutex_lock(&lock);
  for (;;) loops ? take_turn(loops) : (void)pthread_cond_wait(&added, &lock);
}

void dispatch_apply_f(size_t count, dispatch_queue_t queue, void *context,
                      void (*function)(void *, size_t)) {
  static size_t workers;
  size_t cores = sysconf(_SC_NPROCESSORS_ONLN);
  pthread_t thread;
  if (!count) return;
  pthread_mutex_lock(&lock);
  while (workers + 1 < count && workers + 1 < cores && !pthread_create(&thread, NULL, work, NULL))
    workers++;
  struct loop loop = {function, context, count, 0, 0, loops};
  loops = &loop;
  pthread_cond_broadcast(&added);
  while (loop.started < count) take_turn(&loop);
  while (loop.finished < count) pthread_cond_wait(&completed, &lock);
  pthread_mutex_unlock(&lock);
}

// No function here makes another kind of queue, so dispatch_apply_f need not tell them apart.
dispatch_queue_global_t dispatch_get_global_queue(intptr_t priority, uintptr_t flags) {
  return (void *)&loops;
}

#undef dispatch_once_f
void dispatch_once_f(dispatch_once_t *state, void *context, dispatch_function_t function) {
  // Apple's header tests for DONE inline.
  enum { FRESH = 0, RUNNING = 1, DONE = -1 };
  if (__atomic_compare_exchange_n(state, &(dispatch_once_t){FRESH}, RUNNING, false,
                                  __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE)) {
    function(context);
    __atomic_store_n(state, DONE, __ATOMIC_RELEASE);
  }
  while (__atomic_load_n(state, __ATOMIC_ACQUIRE) != DONE) sched_yield();
}

// What a dispatch_semaphore_t points to.
struct counter {
  pthread_mutex_t lock;
  pthread_cond_t raised;
  intptr_t value, waiting;
};

dispatch_semaphore_t dispatch_semaphore_create(intptr_t value) {
  struct counter *counter = value < 0 ? NULL : malloc(sizeof *counter);
  if (counter)
    *counter = (struct counter){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, value, 0};
  return (dispatch_semaphore_t)counter;
}

intptr_t dispatch_semaphore_signal(dispatch_semaphore_t semaphore) {
  struct counter *counter = (struct counter *)semaphore;
  pthread_mutex_lock(&counter->lock);
  bool woke = counter->waiting > counter->value++;
  pthread_cond_signal(&counter->raised);
  pthread_mutex_unlock(&counter->lock);
  return woke;
}

intptr_t dispatch_semaphore_wait(dispatch_semaphore_t semaphore, dispatch_time_t timeout) {
  struct counter *counter = (struct counter *)semaphore;
  if (timeout != DISPATCH_TIME_NOW && timeout != DISPATCH_TIME_FOREVER)
    lacks("dispatch_semaphore_wait until", timeout);
  pthread_mutex_lock(&counter->lock);
  counter->waiting++;
  while (!counter->value && timeout == DISPATCH_TIME_FOREVER)
    pthread_cond_wait(&counter->raised, &counter->lock);
  counter->waiting--;
  bool taken = counter->value;
  counter->value -= taken;
  pthread_mutex_unlock(&counter->lock);
  return !taken;
}

// What a dispatch_source_t points to. None is reused, since its handler may still be running.
static struct source {
  uintptr_t mask, data;
  void *_Atomic context;
  _Atomic(dispatch_function_t) handler;
  _Atomic bool active, cancelled;
} sources[256];

const struct dispatch_source_type_s {
  char unused;
} _dispatch_source_type_memorypressure;

void linux_darwin_on_memory_warning(void (*)(void));

// Near an app's own limit, xnu's memorystatus_warn_process sends the gravest level that each source
// has asked for. Nothing follows it when the memory falls.
static void warn_sources(void) {
  for (struct source *each = sources; each < sources + COUNT(sources); each++) {
    dispatch_function_t handler = each->handler;
    if (!each->active || each->cancelled || !handler) continue;
    each->data = each->mask & DISPATCH_MEMORYPRESSURE_CRITICAL
                     ?: each->mask & DISPATCH_MEMORYPRESSURE_WARN;
    if (each->data) handler(each->context);
  }
}

dispatch_source_t dispatch_source_create(dispatch_source_type_t type, uintptr_t handle,
                                         uintptr_t mask, dispatch_queue_t queue) {
  const uintptr_t known = 0xf000003f;  // with those that Apple keeps private
  static _Atomic size_t made;
  if (type != DISPATCH_SOURCE_TYPE_MEMORYPRESSURE) lacks("dispatch sources of type", (long)type);
  if (queue && (void *)queue != &loops) lacks("dispatch sources on the queue", (long)queue);
  if (handle || !mask || mask & ~known) return NULL;
  size_t index = made++;
  if (index >= COUNT(sources)) lacks("room for more dispatch sources than", COUNT(sources));
  sources[index].mask = mask;
  linux_darwin_on_memory_warning(warn_sources);
  return (dispatch_source_t)&sources[index];
}

static bool is_source(const void *object) {
  return (uintptr_t)object - (uintptr_t)sources < sizeof sources;
}

static struct source *source_of(void *object) {
  if (!is_source(object)) lacks("this call for the dispatch object", (long)object);
  return object;
}

void dispatch_source_set_event_handler_f(dispatch_source_t source, dispatch_function_t handler) {
  source_of(source)->handler = handler;
}

uintptr_t dispatch_source_get_data(dispatch_source_t source) { return source_of(source)->data; }

void dispatch_source_cancel(dispatch_source_t source) { source_of(source)->cancelled = true; }

void dispatch_set_context(dispatch_object_t object, void *context) {
  source_of(object._do)->context = context;
}

void dispatch_activate(dispatch_object_t object) { source_of(object._do)->active = true; }

// Nothing here suspends a source, so this can only be its first start.
void dispatch_resume(dispatch_object_t object) { dispatch_activate(object); }

#undef dispatch_release
void dispatch_release(dispatch_object_t object) {
  if ((void *)object._do == &loops) return;
  if (is_source(object._do)) return dispatch_source_cancel(object._ds);
  pthread_cond_destroy(&((struct counter *)object._do)->raised);
  free(object._do);
}
