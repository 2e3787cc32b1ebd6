// The host's own faults, for the checker. Each is at the line that its case's name marks.
#include <signal.h>
#include <unistd.h>

#include "cases.h"

__device__ int counter;

static void exit_with_7(int, siginfo_t* info, void*) { _exit(info->si_addr ? 7 : 8); }

static void handle_faults() {
  static char stack[1 << 16];
  stack_t alternate{stack, 0, sizeof stack};
  struct sigaction action{};
  action.sa_sigaction = exit_with_7, action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaltstack(&alternate, nullptr), sigaction(SIGSEGV, &action, nullptr);
}

CASE(device) {
  zeros<int>(4);
  int* second = zeros<int>(100);
  printf("%d\n", second[3]);  // device
}

CASE(in_libc) {
  std::vector<char> host(5000);
  char* device = zeros<char>(5000);
  memcpy(device, host.data(), host.size());  // in_libc
}

CASE(variable) {
  int* address;
  OK(cudaGetSymbolAddress((void**)&address, counter));
  *address = 1;  // variable
}

CASE(freed) {
  int* managed;
  OK(cudaMallocManaged(&managed, 400));
  OK(cudaFree(managed));
  *managed = 1;  // freed
}

CASE(handled) {
  handle_faults();
  int* device = zeros<int>(100);
  *device = 1;  // handled
}

CASE(null_handled) {
  handle_faults();
  zeros<int>(1);
  *(volatile int*)nullptr = 1;
}

CASE(has_no_handler) {
  zeros<int>(1);
  EXPECT(signal(SIGSEGV, SIG_DFL) == SIG_DFL);
}
