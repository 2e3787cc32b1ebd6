// Runs each case in a process of its own, since most end in a sticky error or a signal, and prints a row for each:
// its name, what it said, and the signal that ended it. An argument chooses the cases whose names start with it.
#pragma once
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <functional>
#include <string>
#include <vector>

struct Apart {
  std::string name;
  std::function<void()> body;
  int pid, output;
};
static std::vector<Apart> all_apart;
#define APART(name, ...) all_apart.push_back({name, [=] { __VA_ARGS__; }})

static void say(long number) { dprintf(1, " %ld", number); }

static void start_apart(Apart& one) {
  int ends[2];
  pipe(ends);
  if (!(one.pid = fork())) {
    rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    dup2(ends[1], 1);
    alarm(60);
    cudaFree(nullptr);
    one.body();
    _exit(0);
  }
  close(ends[1]);
  one.output = ends[0];
}

static void finish_apart(Apart& one) {
  std::string row = one.name + "\t";
  char text[256];
  for (int size; (size = read(one.output, text, sizeof text)) > 0;) row.append(text, size);
  int status;
  waitpid(one.pid, &status, 0);
  if (WIFSIGNALED(status)) row += " signal " + std::to_string(WTERMSIG(status));
  dprintf(1, "%s\n", row.erase(one.name.size() + 1, 1).c_str());
}

static int run_apart(int argc, char** argv) {
  const size_t together = 6;
  std::vector<Apart> chosen;
  for (auto& one : all_apart)
    if (argc < 2 || one.name.rfind(argv[1], 0) == 0) chosen.push_back(one);
  for (size_t next = 0; next < chosen.size() + together; next++) {
    if (next >= together) finish_apart(chosen[next - together]);
    if (next < chosen.size()) start_apart(chosen[next]);
  }
  return chosen.empty();
}
