// The C functions that TensorFlow's filesystem plugins import, for a process without TensorFlow. It is C because the
// log functions are variadic.

#define _GNU_SOURCE
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// Set once, before any plugin is loaded. The levels are plugdock's.
static void (*log_line)(int level, const char *text);
static int (*code_of_errno)(int error);

void plugdock_shim_connect(void (*log)(int, const char *), int (*code)(int)) {
  log_line = log;
  code_of_errno = code;
}

// As TensorFlow does when memory runs out.
static void *needed(void *memory) {
  if (!memory) abort();
  return memory;
}

typedef struct {
  int code;
  char *message;
} Status;

Status *TF_NewStatus(void) { return needed(calloc(1, sizeof(Status))); }

void TF_DeleteStatus(Status *status) {
  if (status) free(status->message);
  free(status);
}

void TF_SetStatus(Status *status, int code, const char *message) {
  // The new message may be the old one.
  char *copy = code && message ? strdup(message) : NULL;
  free(status->message);
  status->code = code;
  status->message = copy;
}

void TF_SetStatusFromIOError(Status *status, int error, const char *context) {
  char *message, reason[128];
  if (asprintf(&message, "%s: %s", context ? context : "", strerror_r(error, reason, sizeof reason)) < 0) message = NULL;
  TF_SetStatus(status, !error ? 0 : code_of_errno ? code_of_errno(error) : 2, message);
  free(message);
}

int TF_GetCode(const Status *status) { return status->code; }

const char *TF_Message(const Status *status) { return status->message ? status->message : ""; }

#define LOG(level)                                         \
  do {                                                     \
    char line[4096];                                       \
    va_list arguments;                                     \
    va_start(arguments, format);                           \
    int len = vsnprintf(line, sizeof line, format, arguments); \
    va_end(arguments);                                     \
    if (len >= 0 && log_line) log_line(level, line);       \
  } while (0)

// TensorFlow's levels are 0 for information, 1 for a warning, 2 for an error and 3 for a fatal one.
void TF_Log(int level, const char *format, ...) {
  LOG(level <= 0 ? 3 : level == 1 ? 2 : 1);
  if (level == 3) abort();
}

void TF_VLog(int level, const char *format, ...) { LOG(level <= 1 ? 4 : 5); }

void TF_DVLog(int level, const char *format, ...) { LOG(level <= 1 ? 4 : 5); }

uint64_t TF_NowNanos(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t TF_NowMicros(void) { return TF_NowNanos() / 1000; }

uint64_t TF_NowSeconds(void) { return TF_NowNanos() / 1000000000; }

// The file is made, so that nobody else can take its name first.
char *TF_GetTempFileName(const char *extension) {
  const char *directory = getenv("TMPDIR");
  char *name;
  if (asprintf(&name, "%s/plugdock-XXXXXX%s", directory && *directory ? directory : "/tmp", extension) < 0) abort();
  int file = mkstemps(name, (int)strlen(extension));
  // Callers do not check for null. Opening an empty name fails.
  if (file < 0) name[0] = 0;
  else close(file);
  return name;
}

typedef struct {
  size_t stack_size, guard_size;
  int numa_node;
} ThreadOptions;

typedef struct {
  pthread_t id;
  void (*work)(void *);
  void *argument;
} Thread;

void TF_DefaultThreadOptions(ThreadOptions *options) { *options = (ThreadOptions){0, 0, -1}; }

static void *run(void *thread) {
  ((Thread *)thread)->work(((Thread *)thread)->argument);
  return NULL;
}

Thread *TF_StartThread(const ThreadOptions *options, const char *name, void (*work)(void *), void *argument) {
  Thread *thread = needed(malloc(sizeof *thread));
  pthread_attr_t attributes;
  (void)name;
  thread->work = work;
  thread->argument = argument;
  pthread_attr_init(&attributes);
  if (options && options->stack_size) pthread_attr_setstacksize(&attributes, options->stack_size);
  if (pthread_create(&thread->id, &attributes, run, thread)) abort();
  pthread_attr_destroy(&attributes);
  return thread;
}

void TF_JoinThread(Thread *thread) {
  if (thread) pthread_join(thread->id, NULL);
  free(thread);
}
