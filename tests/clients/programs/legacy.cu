// Built by clang with no CUDA headers, which makes it emit cudaConfigureCall, cudaSetupArgument and cudaLaunch.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
typedef unsigned long size_t;

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

extern "C" {
int printf(const char*, ...);
int cudaConfigureCall(dim3 grid, dim3 block, size_t shared = 0, struct CUstream_st* stream = 0);
int cudaSetupArgument(const void* argument, size_t size, size_t offset);
int cudaLaunch(const void* function);
int cudaMallocManaged(void* out, size_t size, unsigned flags = 1);
int cudaMemcpyToSymbol(const void* symbol, const void* from, size_t size, size_t offset = 0, int kind = 1);
int cudaSetDoubleForDevice(double*);
int cudaSetDoubleForHost(double*);
int cudaThreadSynchronize();
int cudaThreadSetLimit(int limit, size_t value);
int cudaThreadGetLimit(size_t* value, int limit);
int cudaThreadExit();
int cudaGetLastError();
const char* cudaGetErrorName(int);
}

__device__ int base;
__global__ void fill(char step, double scale, int* out, short last) {
  int i = __nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() + __nvvm_read_ptx_sreg_tid_x();
  out[i] = out[i] + base + int(step * i * scale) + last;
}
__global__ void nothing() {}

static void say(const char* name, int error) { printf("%s\t%s\n", name, cudaGetErrorName(error)); }

// Runs between another launch's configuration and its arguments.
static int* after_a_launch(int* out) {
  fill<<<1, 2>>>(0, 0, out, 1000);
  return out;
}

int main() {
  int *out, hundred = 100;
  double scale = 1.5;
  cudaMallocManaged(&out, 6 * sizeof(int));
  for (int i = 0; i < 6; i++) out[i] = 0;
  cudaMemcpyToSymbol(&base, &hundred, sizeof hundred);
  say("cudaSetDoubleForDevice", cudaSetDoubleForDevice(&scale));
  fill<<<2, 3>>>(2, scale, after_a_launch(out), 7);
  say("cudaThreadSynchronize", cudaThreadSynchronize());
  printf("nested\t%d %d %d %d %d %d\n", out[0], out[1], out[2], out[3], out[4], out[5]);
  say("cudaSetDoubleForHost", cudaSetDoubleForHost(&scale));

  nothing<<<1, 1>>>();
  say("no arguments", cudaGetLastError());
  fill<<<1, 2000>>>(0, 0, out, 0);
  say("block 2000", cudaGetLastError());
  say("launch without a configuration", cudaLaunch((void*)nothing));
  say("argument without a configuration", cudaSetupArgument(&hundred, 4, 0));
  cudaConfigureCall(1, 1);
  say("argument past the limit", cudaSetupArgument(&hundred, 4, 32761));
  cudaSetupArgument(&hundred, 4, 0);
  say("argument that the kernel lacks", cudaLaunch((void*)nothing));

  size_t stack = 0;
  cudaThreadSetLimit(0, 4096);
  cudaThreadGetLimit(&stack, 0);
  printf("stack limit\t%zu\n", stack);
  say("cudaThreadExit", cudaThreadExit());
}
