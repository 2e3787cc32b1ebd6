/* Everything that libcudart exports. */
#include "graphics.h"
#include <cuda_runtime_api.h>
#include <cuda_gl_interop.h>
#include <cuda_egl_interop.h>
#include <cuda_vdpau_interop.h>

/* The profiler's header comes in another package. */
cudaError_t cudaProfilerStart(void);
cudaError_t cudaProfilerStop(void);

/* What compilers call. The toolkit declares these in C++ only. */
void **__cudaRegisterFatBinary(void *wrapper);
void __cudaRegisterFatBinaryEnd(void **binary);
void __cudaUnregisterFatBinary(void **binary);
char __cudaInitModule(void **binary);
void __cudaRegisterFunction(void **binary, const char *stub, char *deviceFunction, const char *name, int threadLimit,
                            uint3 *tid, uint3 *bid, dim3 *block, dim3 *grid, int *warpSize);
void __cudaRegisterVar(void **binary, char *shadow, char *deviceAddress, const char *name, int external, size_t size,
                       int constant, int global);
void __cudaRegisterManagedVar(void **binary, void **slot, char *deviceAddress, const char *name, int external,
                              size_t size, int constant, int global);
void __cudaRegisterHostVar(void **binary, const char *name, char *variable, size_t size);
void __cudaRegisterUnifiedTable(void **binary, void *functionTable, size_t functionWindow, void *dataTable,
                                size_t dataWindow);
unsigned int __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream);
cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void *stream);
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *stub);
cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **args, size_t shared,
                               cudaStream_t stream);
cudaError_t __cudaLaunchKernel_ptsz(cudaKernel_t kernel, dim3 grid, dim3 block, void **args, size_t shared,
                                    cudaStream_t stream);

/* Calls that NVIDIA has dropped and anywarp keeps. */
cudaError_t cudaConfigureCall(dim3 grid, dim3 block, size_t shared, cudaStream_t stream);
cudaError_t cudaSetupArgument(const void *argument, size_t size, size_t offset);
cudaError_t cudaLaunch(const void *function);
cudaError_t cudaLaunch_ptsz(const void *function);
#if CUDART_VERSION >= 13000
struct cudaLaunchParams {
  void *func;
  dim3 gridDim;
  dim3 blockDim;
  void **args;
  size_t sharedMem;
  cudaStream_t stream;
};
cudaError_t cudaLaunchCooperativeKernelMultiDevice(struct cudaLaunchParams *list, unsigned int count, unsigned int flags);
cudaError_t cudaSetDoubleForDevice(double *value);
cudaError_t cudaSetDoubleForHost(double *value);
cudaError_t cudaThreadExit(void);
cudaError_t cudaThreadSynchronize(void);
cudaError_t cudaThreadSetLimit(enum cudaLimit limit, size_t value);
cudaError_t cudaThreadGetLimit(size_t *value, enum cudaLimit limit);
cudaError_t cudaThreadGetCacheConfig(enum cudaFuncCache *config);
cudaError_t cudaThreadSetCacheConfig(enum cudaFuncCache config);
#endif
