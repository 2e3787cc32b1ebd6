// Looks like a program with the static runtime of CUDA 13, but with functions of awkward sizes, and with one that no
// release has. Each of the mock's own gives 7.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

// They lie in this order with nothing between them, so a jump that is too long spoils the next.
#define FUNCTION(name, spare) \
  ".type " #name ", @function\n" #name ": push $7\n pop %rax\n ret\n .fill " #spare ", 1, 0xcc\n .size " #name ", . - " #name "\n"

__asm__(".text\n" FUNCTION(cudaOfTheProgram, 100) FUNCTION(__cudaRegisterFatBinary, 100) FUNCTION(cudaRuntimeGetVersion, 1)
            FUNCTION(neighbour, 0) FUNCTION(cudaPeekAtLastError, 0) FUNCTION(cudaOfALaterRelease, 100)
                FUNCTION(cudaGetLastError, 9) FUNCTION(__cudaLaunchKernel, 10));

int cudaOfTheProgram(void), cudaRuntimeGetVersion(int*), neighbour(void), cudaPeekAtLastError(void);
int cudaOfALaterRelease(void), cudaGetLastError(void);

int main(void) {
  int version = 0;
  printf("no error: %d\n", dlerror() == NULL);
  cudaRuntimeGetVersion(&version);
  printf("redirected: %d %d\n", version / 1000, cudaGetLastError());
  printf("left alone: %d %d %d\n", cudaOfTheProgram(), neighbour(), cudaPeekAtLastError());
  printf("refused: %d\n", cudaOfALaterRelease());
  return dlvsym(RTLD_DEFAULT, "absent", "absent") != NULL;
}
