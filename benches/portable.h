// Lets one kernel text compile as CUDA C++ and as OpenCL C, so that every device runs the same work.
#ifdef __CUDACC__
#define KERNEL extern "C" __global__ void
#define GLOBAL
#define SHARED __shared__
#define SYNC __syncthreads()
#define TX int(threadIdx.x)
#define TY int(threadIdx.y)
#define BX int(blockIdx.x)
#define BY int(blockIdx.y)
#define GX int(blockIdx.x * blockDim.x + threadIdx.x)
#define GY int(blockIdx.y * blockDim.y + threadIdx.y)
#define STRIDE int(gridDim.x * blockDim.x)
#define ADD atomicAdd
#define FLOAT2 make_float2
#define FLOAT4 make_float4
typedef unsigned int uint;
typedef unsigned char uchar;
typedef unsigned long ulong;
#else
#define KERNEL __kernel void
#define GLOBAL __global
#define SHARED __local
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#define TX ((int)get_local_id(0))
#define TY ((int)get_local_id(1))
#define BX ((int)get_group_id(0))
#define BY ((int)get_group_id(1))
#define GX ((int)get_global_id(0))
#define GY ((int)get_global_id(1))
#define STRIDE ((int)get_global_size(0))
#define ADD atomic_add
#define FLOAT2 (float2)
#define FLOAT4 (float4)
#define expf exp
#define logf log
#define sqrtf sqrt
#define rsqrtf rsqrt
#define fabsf fabs
#define fmaxf fmax
#define sinf sin
#define cosf cos
#define tanhf tanh
#define floorf floor
#endif
