// Linked into a program, this shows its libraries a machine with MOCK_CORES cores, whose cgroup files are in the
// folder MOCK_ROOT. It also counts how often a thread gives up its core, which is how the device polls.
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static long yields;

long yields_so_far(void) { return __atomic_load_n(&yields, __ATOMIC_RELAXED); }

int sched_yield(void) {
  __atomic_fetch_add(&yields, 1, __ATOMIC_RELAXED);
  return syscall(SYS_sched_yield);
}

int sched_getaffinity(pid_t process, size_t size, cpu_set_t* set) {
  const char* cores = getenv("MOCK_CORES");
  memset(set, 0, size);
  if (!cores) return syscall(SYS_sched_getaffinity, process, size, set) < 0 ? -1 : 0;
  for (int core = 0; core < atoi(cores); core++) CPU_SET_S(core, size, set);
  return 0;
}

int open64(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  int mode = va_arg(rest, int);
  va_end(rest);
  char mocked[4096];
  if (getenv("MOCK_ROOT") && (!strncmp(path, "/sys/fs/cgroup", 14) || !strcmp(path, "/proc/self/cgroup"))) {
    snprintf(mocked, sizeof mocked, "%s%s", getenv("MOCK_ROOT"), path);
    path = mocked;
  }
  return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}
