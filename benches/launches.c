// Prints the microseconds that an empty launch takes in a long queue, and then with a wait after each.
// Usage: launches cuda|LIBOPENCL. With an OpenCL loader it uses the first platform.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROUNDS = 7, LAUNCHES = 5000, THREADS = 32 };

static void *library, *kernel, *queue;

// Every function here takes integers and pointers alone, so one unprototyped type serves them all.
typedef void *(*Function)();

static Function find(const char *name) {
  Function function = (Function)dlsym(library, name);
  if (!function) exit(fprintf(stderr, "%s is missing\n", name));
  return function;
}

static void check(void *status) {
  if ((int)(long)status) exit(fprintf(stderr, "a call failed with %d\n", (int)(long)status));
}

static Function enqueue, finish;
static const size_t size = THREADS;

static void launch_cuda(void) { check(enqueue(kernel, 1, 1, 1, THREADS, 1, 1, 0, NULL, NULL, NULL)); }
static void launch_opencl(void) { check(enqueue(queue, kernel, 1, NULL, &size, &size, 0, NULL, NULL)); }

static void start_cuda(void) {
  void *context, *module;
  check(find("cuInit")(0));
  check(find("cuDevicePrimaryCtxRetain")(&context, 0));
  check(find("cuCtxSetCurrent")(context));
  check(find("cuModuleLoadData")(&module, ".version 8.0\n.target sm_80\n.address_size 64\n.entry empty() { ret; }"));
  check(find("cuModuleGetFunction")(&kernel, module, "empty"));
  enqueue = find("cuLaunchKernel");
  finish = find("cuStreamSynchronize");
}

static void start_opencl(void) {
  void *platform, *device;
  const char *source = "__kernel void empty(void) {}";
  check(find("clGetPlatformIDs")(1, &platform, NULL));
  check(find("clGetDeviceIDs")(platform, 2L /* CPU */, 1, &device, NULL));
  void *context = find("clCreateContext")(NULL, 1, &device, NULL, NULL, NULL);
  void *program = find("clCreateProgramWithSource")(context, 1, &source, NULL, NULL);
  check(find("clBuildProgram")(program, 1, &device, "", NULL, NULL));
  queue = find("clCreateCommandQueue")(context, device, 0L, NULL);
  kernel = find("clCreateKernel")(program, "empty", NULL);
  enqueue = find("clEnqueueNDRangeKernel");
  finish = find("clFinish");
}

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

int main(int count, char **arguments) {
  if (count != 2) return fputs("usage: launches cuda|LIBOPENCL\n", stderr), 2;
  int cuda = !strcmp(arguments[1], "cuda");
  if (!(library = dlopen(cuda ? "libcuda.so.1" : arguments[1], RTLD_NOW))) return fprintf(stderr, "%s\n", dlerror()), 1;
  (cuda ? start_cuda : start_opencl)();
  for (int wait_each = 0; wait_each < 2; wait_each++) {
    double best = 1e30;
    for (int round = 0; round < ROUNDS; round++) {
      double start = microseconds();
      for (int i = 0; i < LAUNCHES; i++) {
        (cuda ? launch_cuda : launch_opencl)();
        if (wait_each || i == LAUNCHES - 1) check(finish(queue));
      }
      double each = (microseconds() - start) / LAUNCHES;
      if (each < best) best = each;
    }
    printf("%f\n", best);
  }
}
