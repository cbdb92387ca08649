/* How the MPI probe answers, also when a call crashes or hangs. */
#ifndef GPUGUARD_MPI_ANSWERS_H
#define GPUGUARD_MPI_ANSWERS_H

#include <stdio.h>
#include <string.h>

static void answer(const char* key, const char* value) {
  printf("gpuguard-mpi %s=%s\n", key, value);
  fflush(stdout);
}

static void answer_defect(const char* key, int found) { answer(key, found ? "defect" : "ok"); }

#if defined(__unix__) || defined(__APPLE__)
#define HAVE_POSIX
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

enum { step_seconds = 15 };
static char on_crash[96];
static char on_stall[96];

static void leave_with_answer(int number) {
  const char* line = number == SIGALRM ? on_stall : on_crash;
  _exit(write(STDOUT_FILENO, line, strlen(line)) < 0 ? 2 : 1);
}

static void forbid_core_files(void) {
  const struct rlimit none = {0, 0};
  setrlimit(RLIMIT_CORE, &none);
}

/* Until the next step, a crash answers <key> with "crashed" and a hang with "stalled". Call it
 * after MPI_Init, which installs handlers of its own. */
static void begin_step(const char* key) {
  snprintf(on_crash, sizeof on_crash, "\ngpuguard-mpi %s=crashed\n", key);
  snprintf(on_stall, sizeof on_stall, "\ngpuguard-mpi %s=stalled\n", key);
  signal(SIGSEGV, leave_with_answer);
  signal(SIGBUS, leave_with_answer);
  signal(SIGABRT, leave_with_answer);
  signal(SIGALRM, leave_with_answer);
  alarm(step_seconds);
}
#else
static void forbid_core_files(void) {}
static void begin_step(const char* key) { (void)key; }
#endif

#endif
