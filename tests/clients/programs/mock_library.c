// Stands for any of NVIDIA's libraries, with the function names that the compiler is given. Each returns -1.
#include <stdio.h>

int LONG(void) {
  for (int line = 0; line < 4; line++) fprintf(stderr, "%d: this is NVIDIA's %s, at %s\n", line, __func__, __FILE__);
  return fflush(stdout), fflush(stderr), -1;
}

// Too short to hold a jump to anywhere.
int SHORT(void) { return -1; }

int VERSION(void) { return -1; }
