// Prints what cuFFT answers to each call, good or bad.
#include <cuda_runtime_api.h>
#include <cufftXt.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <functional>
#include <vector>

static std::vector<std::pair<const char *, std::function<long long()>>> cases;
#define CASE(...) cases.push_back({#__VA_ARGS__, []() -> long long { return (__VA_ARGS__); }});

static cufftHandle p;
static size_t size;
static long long value;
static int number;
static cufftComplex *a, *b;
static cudaStream_t stream;
static cudaGraph_t graph;

static cufftHandle fresh() { return cufftCreate(&p), p; }
static cufftHandle made(cufftType type, int n = 16) { return cufftPlan1d(&p, n, type, 1), p; }
static cufftHandle gone() { return cufftDestroy(made(CUFFT_C2C)), p; }
static cufftHandle manual(int n) { return cufftSetAutoAllocation(fresh(), 0), cufftMakePlan1d(p, n, CUFFT_C2C, 1, &size), p; }
static int *I(std::vector<int> list) { return (new std::vector<int>(list))->data(); }
static long long *L(std::vector<long long> list) { return (new std::vector<long long>(list))->data(); }
template <class T> static T *off(T *pointer, int bytes) { return (T *)((char *)pointer + bytes); }
static int xt(int in, int out, int execution, long long n = 16) {
  return cufftXtMakePlanMany(fresh(), 1, &n, 0, 1, 1, (cudaDataType)in, 0, 1, 1, (cudaDataType)out, 1, &size, (cudaDataType)execution);
}
static int synced(int status) { return status * 1000 + cudaDeviceSynchronize(); }
static long long nodes() {
  size_t count = 0;
  return cudaStreamEndCapture(stream, &graph) ? -1 : (cudaGraphGetNodes(graph, 0, &count), count > 0);
}
static void capture() { cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal); }
#define R(pointer) (float *)(pointer)
#define D(pointer) (double *)(pointer)
#define Z(pointer) (cufftDoubleComplex *)(pointer)
#define PATIENT NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT
#define THREADS NVFFT_PLAN_PROPERTY_INT64_MAX_NUM_HOST_THREADS

static void list() {
  CASE(cufftCreate(0))
  CASE(cufftCreate(&p))
  CASE(fresh() > 0)
  CASE(cufftDestroy(fresh()))
  CASE(cufftDestroy(gone()))
  CASE(cufftDestroy(0))
  CASE(cufftDestroy(-1))
  CASE(cufftDestroy(123456))
  CASE(cufftGetVersion(0))
  CASE(cufftGetVersion(&number), number / 1000)
  CASE(cufftGetProperty(MAJOR_VERSION, &number), number)
  CASE(cufftGetProperty(MAJOR_VERSION, 0))
  CASE(cufftGetProperty((libraryPropertyType)3, &number))

  CASE(cufftPlan1d(0, 16, CUFFT_C2C, 1))
  CASE(cufftPlan1d(&p, 1, CUFFT_C2C, 1))
  CASE(cufftPlan1d(&p, 1, CUFFT_R2C, 1))
  CASE(cufftPlan1d(&p, 1, CUFFT_C2R, 1))
  CASE(cufftPlan1d(&p, 0, CUFFT_C2C, 1))
  CASE(cufftPlan1d(&p, -1, CUFFT_C2C, 1))
  CASE(cufftPlan1d(&p, 16, CUFFT_C2C, 0))
  CASE(cufftPlan1d(&p, 16, CUFFT_C2C, -1))
  CASE(cufftPlan1d(&p, 16, (cufftType)0, 1))
  CASE(cufftPlan1d(&p, 0, (cufftType)0, 1))
  CASE(cufftPlan1d(&p, 16, (cufftType)0, 0))
  CASE(p = 777, cufftPlan1d(&p, 0, CUFFT_C2C, 1), cufftDestroy(p))
  CASE(p = 777, cufftPlan1d(&p, 0, CUFFT_C2C, 1), p == 777 ? 777 : p > 0 ? 1 : p)
  CASE(cufftPlan2d(0, 4, 4, CUFFT_C2C))
  CASE(cufftPlan2d(&p, 1, 1, CUFFT_R2C))
  CASE(cufftPlan2d(&p, 4, 1, CUFFT_R2C))
  CASE(cufftPlan2d(&p, 0, 4, CUFFT_C2C))
  CASE(cufftPlan2d(&p, 4, -4, CUFFT_C2C))
  CASE(cufftPlan2d(&p, 4, 4, (cufftType)1))
  CASE(cufftPlan3d(&p, 4, 4, 0, CUFFT_C2C))
  CASE(cufftPlan3d(&p, 1, 1, 1, CUFFT_Z2D))
  CASE(cufftPlan3d(&p, 4, 4, 4, (cufftType)1))
  CASE(cufftPlan3d(&p, 1 << 30, 1 << 30, 1 << 30, CUFFT_C2C))

  CASE(cufftPlanMany(0, 1, I({8}), 0, 1, 8, 0, 1, 8, CUFFT_C2C, 1))
  CASE(cufftPlanMany(&p, 0, I({8}), 0, 1, 8, 0, 1, 8, CUFFT_C2C, 1))
  CASE(cufftPlanMany(&p, -1, I({8}), 0, 1, 8, 0, 1, 8, CUFFT_C2C, 1))
  CASE(cufftPlanMany(&p, 4, I({2, 2, 2, 2}), 0, 1, 8, 0, 1, 8, CUFFT_C2C, 1))
  CASE(cufftPlanMany(&p, 1, 0, 0, 1, 8, 0, 1, 8, CUFFT_C2C, 1))
  CASE(cufftPlanMany(&p, 1, I({0}), 0, 1, 8, 0, 1, 8, CUFFT_C2C, 1))
  CASE(cufftPlanMany(&p, 1, I({8}), 0, 1, 8, 0, 1, 8, CUFFT_C2C, 0))
  CASE(cufftPlanMany(&p, 1, I({8}), 0, 1, 8, 0, 1, 8, CUFFT_C2C, -1))
  CASE(cufftPlanMany(&p, 1, I({8}), 0, 1, 8, 0, 1, 8, (cufftType)7, 1))
  CASE(cufftPlanMany(&p, 1, I({8}), 0, 0, 0, 0, 0, 0, CUFFT_C2C, 2))
  CASE(cufftPlanMany(&p, 1, I({8}), 0, -1, -1, 0, -1, -1, CUFFT_C2C, 2))
  CASE(cufftPlanMany(&p, 1, I({8}), I({8}), 1, 8, 0, 0, 0, CUFFT_C2C, 2))
  CASE(cufftPlanMany(&p, 1, I({8}), I({8}), 0, 0, 0, 1, 8, CUFFT_C2C, 2))
  CASE(cufftPlanMany(&p, 1, I({8}), 0, 0, 0, I({8}), 1, 8, CUFFT_C2C, 2))
  CASE(cufftPlanMany(&p, 1, I({8}), I({8}), 0, 8, I({8}), 1, 8, CUFFT_C2C, 2))
  CASE(cufftPlanMany(&p, 1, I({8}), I({8}), 1, 8, I({8}), 0, 8, CUFFT_C2C, 2))
  CASE(cufftPlanMany(&p, 1, I({8}), I({8}), -1, 8, I({8}), 1, 8, CUFFT_C2C, 2))
  CASE(cufftPlanMany(&p, 1, I({8}), I({8}), 1, 8, I({8}), -1, 8, CUFFT_C2C, 2))
  CASE(cufftPlanMany(&p, 1, I({8}), I({8}), 1, 0, I({8}), 1, 8, CUFFT_C2C, 2))
  CASE(cufftPlanMany(&p, 1, I({8}), I({8}), 1, 8, I({8}), 1, 0, CUFFT_C2C, 2))
  CASE(cufftPlanMany(&p, 1, I({8}), I({8}), 1, 0, I({8}), 1, 0, CUFFT_C2C, 1))
  CASE(cufftPlanMany(&p, 1, I({8}), I({8}), 1, -8, I({8}), 1, 8, CUFFT_C2C, 2))
  CASE(cufftPlanMany(&p, 1, I({8}), I({8}), 1, 8, I({8}), 1, -8, CUFFT_C2C, 2))
  CASE(cufftPlanMany(&p, 1, I({8}), I({8}), 1, -8, I({8}), 1, -8, CUFFT_C2C, 1))
  CASE(cufftPlanMany(&p, 1, I({8}), I({8}), 1, 4, I({8}), 1, 4, CUFFT_C2C, 2))
  CASE(cufftPlanMany(&p, 1, I({8}), I({0}), 1, 8, I({0}), 1, 8, CUFFT_C2C, 2))
  CASE(cufftPlanMany(&p, 1, I({8}), I({4}), 1, 8, I({4}), 1, 8, CUFFT_C2C, 2))
  CASE(cufftPlanMany(&p, 1, I({8}), I({-4}), 1, 8, I({8}), 1, 8, CUFFT_C2C, 2))
  CASE(cufftPlanMany(&p, 2, I({8, 8}), I({0, 8}), 1, 64, I({0, 8}), 1, 64, CUFFT_C2C, 2))
  CASE(cufftPlanMany(&p, 2, I({8, 8}), I({8, 7}), 1, 64, I({8, 8}), 1, 64, CUFFT_C2C, 2))
  CASE(cufftPlanMany(&p, 2, I({8, 8}), I({8, 8}), 1, 64, I({8, 7}), 1, 64, CUFFT_C2C, 2))
  CASE(cufftPlanMany(&p, 2, I({8, 8}), I({8, 0}), 1, 64, I({8, 8}), 1, 64, CUFFT_C2C, 2))
  CASE(cufftPlanMany(&p, 2, I({8, 8}), I({8, -8}), 1, 64, I({8, 8}), 1, 64, CUFFT_C2C, 2))
  CASE(cufftPlanMany(&p, 2, I({8, 8}), I({8, 8}), 1, 64, I({8, 5}), 1, 40, CUFFT_R2C, 2))
  CASE(cufftPlanMany(&p, 2, I({8, 8}), I({8, 8}), 1, 64, I({8, 4}), 1, 40, CUFFT_R2C, 2))
  CASE(cufftPlanMany(&p, 2, I({8, 8}), I({8, 4}), 1, 40, I({8, 8}), 1, 64, CUFFT_C2R, 2))
  CASE(cufftPlanMany(&p, 3, I({4, 4, 4}), I({4, 3, 4}), 1, 64, I({4, 4, 4}), 1, 64, CUFFT_C2C, 2))

  CASE(cufftMakePlan1d(fresh(), 16, CUFFT_C2C, 1, &size))
  CASE(cufftMakePlan1d(fresh(), 16, CUFFT_C2C, 1, 0))
  CASE(cufftMakePlan1d(fresh(), 0, CUFFT_C2C, 1, &size))
  CASE(cufftMakePlan1d(fresh(), 16, CUFFT_C2C, 0, &size))
  CASE(cufftMakePlan1d(fresh(), 16, (cufftType)0, 1, &size))
  CASE(cufftMakePlan1d(gone(), 16, CUFFT_C2C, 1, &size))
  CASE(cufftMakePlan1d(gone(), 0, CUFFT_C2C, 1, &size))
  CASE(cufftMakePlan1d(made(CUFFT_C2C), 32, CUFFT_C2C, 1, &size))
  CASE(cufftMakePlan1d(fresh(), 0, CUFFT_C2C, 1, &size), cufftMakePlan1d(p, 16, CUFFT_C2C, 1, &size))
  CASE(cufftMakePlan2d(fresh(), 4, 4, CUFFT_C2C, 0))
  CASE(cufftMakePlan2d(fresh(), 4, 0, CUFFT_C2C, &size))
  CASE(cufftMakePlan3d(fresh(), 4, 4, 4, CUFFT_C2C, 0))
  CASE(cufftMakePlan3d(gone(), 4, 4, 4, CUFFT_C2C, &size))
  CASE(cufftMakePlanMany(fresh(), 1, I({8}), 0, 1, 8, 0, 1, 8, CUFFT_C2C, 1, 0))
  CASE(cufftMakePlanMany(fresh(), 4, I({2, 2, 2, 2}), 0, 1, 8, 0, 1, 8, CUFFT_C2C, 1, &size))
  CASE(cufftMakePlanMany64(fresh(), 1, L({8}), 0, 1, 8, 0, 1, 8, CUFFT_C2C, 1, &size))
  CASE(cufftMakePlanMany64(fresh(), 1, L({8}), 0, 1, 8, 0, 1, 8, CUFFT_C2C, 1, 0))
  CASE(cufftMakePlanMany64(fresh(), 1, L({0}), 0, 1, 8, 0, 1, 8, CUFFT_C2C, 1, &size))
  CASE(cufftMakePlanMany64(fresh(), 1, L({8}), 0, 1, 8, 0, 1, 8, CUFFT_C2C, 0, &size))
  CASE(cufftMakePlanMany64(fresh(), 0, L({8}), 0, 1, 8, 0, 1, 8, CUFFT_C2C, 1, &size))
  CASE(cufftMakePlanMany64(fresh(), 1, L({1LL << 40}), 0, 1, 8, 0, 1, 8, CUFFT_C2C, 1, &size))
  CASE(cufftMakePlanMany64(fresh(), 1, L({1LL << 62}), 0, 1, 8, 0, 1, 8, CUFFT_C2C, 16, &size))

  CASE(xt(CUDA_C_32F, CUDA_C_32F, CUDA_C_32F))
  CASE(xt(CUDA_R_32F, CUDA_C_32F, CUDA_C_32F))
  CASE(xt(CUDA_C_32F, CUDA_R_32F, CUDA_C_32F))
  CASE(xt(CUDA_R_32F, CUDA_C_32F, CUDA_R_32F))
  CASE(xt(CUDA_C_32F, CUDA_R_32F, CUDA_R_32F))
  CASE(xt(CUDA_C_32F, CUDA_C_32F, CUDA_R_32F))
  CASE(xt(CUDA_R_32F, CUDA_R_32F, CUDA_C_32F))
  CASE(xt(CUDA_R_32F, CUDA_R_32F, CUDA_R_32F))
  CASE(xt(CUDA_C_64F, CUDA_C_64F, CUDA_C_64F))
  CASE(xt(CUDA_C_32F, CUDA_C_64F, CUDA_C_64F))
  CASE(xt(CUDA_C_32F, CUDA_C_32F, CUDA_C_64F))
  CASE(xt(CUDA_C_16F, CUDA_C_16F, CUDA_C_32F))
  CASE(xt(CUDA_C_32I, CUDA_C_32I, CUDA_C_32I))
  CASE(xt(99, 99, 99))
  CASE(xt(CUDA_C_32F, CUDA_C_32F, CUDA_C_32F, 0))
  CASE(xt(CUDA_C_16F, CUDA_C_16F, CUDA_C_16F))
  CASE(xt(CUDA_R_16F, CUDA_C_16F, CUDA_C_16F))
  CASE(xt(CUDA_C_16F, CUDA_R_16F, CUDA_C_16F))
  CASE(xt(CUDA_C_16F, CUDA_C_16F, CUDA_C_16F, 1))
  CASE(xt(CUDA_R_16F, CUDA_C_16F, CUDA_C_16F, 2))
  CASE(xt(CUDA_C_16F, CUDA_C_16F, CUDA_C_16F, 12))
  CASE(xt(CUDA_C_16BF, CUDA_C_16BF, CUDA_C_16BF))
  CASE(xt(CUDA_C_16BF, CUDA_C_16BF, CUDA_C_16BF, 12))
  CASE(cufftXtMakePlanMany(fresh(), 1, L({16}), L({16}), 2, 32, CUDA_R_16F, L({9}), 1, 9, CUDA_C_16F, 1, &size, CUDA_C_16F))
  CASE(cufftXtMakePlanMany(fresh(), 1, L({16}), L({16}), 2, 32, CUDA_C_16F, L({16}), 1, 16, CUDA_C_16F, 1, &size, CUDA_C_16F))
  CASE(cufftXtMakePlanMany(fresh(), 1, L({16}), 0, 1, 1, CUDA_C_32F, 0, 1, 1, CUDA_C_32F, 1, 0, CUDA_C_32F))
  CASE(cufftXtGetSizeMany(fresh(), 1, L({16}), 0, 1, 1, CUDA_C_32F, 0, 1, 1, CUDA_C_32F, 1, &size, CUDA_C_32F))

  CASE(cufftEstimate1d(16, CUFFT_C2C, 1, &size))
  CASE(cufftEstimate1d(16, CUFFT_C2C, 1, 0))
  CASE(cufftEstimate1d(0, CUFFT_C2C, 1, &size))
  CASE(cufftEstimate1d(16, (cufftType)0, 1, &size))
  CASE(cufftEstimate2d(4, 0, CUFFT_C2C, &size))
  CASE(cufftEstimate3d(4, 4, 4, CUFFT_C2C, &size))
  CASE(cufftEstimateMany(4, I({2, 2, 2, 2}), 0, 1, 8, 0, 1, 8, CUFFT_C2C, 1, &size))
  CASE(cufftGetSize1d(fresh(), 16, CUFFT_C2C, 1, &size))
  CASE(cufftGetSize1d(fresh(), 16, CUFFT_C2C, 1, 0))
  CASE(cufftGetSize1d(fresh(), 0, CUFFT_C2C, 1, &size))
  CASE(cufftGetSize1d(gone(), 16, CUFFT_C2C, 1, &size))
  CASE(cufftGetSize1d(made(CUFFT_C2C), 32, CUFFT_C2C, 1, &size))
  CASE(cufftGetSize1d(fresh(), 16, CUFFT_C2C, 1, &size), cufftExecC2C(p, a, b, -1))
  CASE(cufftGetSize1d(fresh(), 16, CUFFT_C2C, 1, &size), cufftMakePlan1d(p, 16, CUFFT_C2C, 1, &size))
  CASE(cufftGetSize2d(fresh(), 4, 4, CUFFT_C2C, &size))
  CASE(cufftGetSize3d(fresh(), 4, 4, 4, CUFFT_C2C, &size))
  CASE(cufftGetSizeMany(fresh(), 1, I({8}), 0, 1, 8, 0, 1, 8, CUFFT_C2C, 1, &size))
  CASE(cufftGetSizeMany64(fresh(), 1, L({8}), 0, 1, 8, 0, 1, 8, CUFFT_C2C, 1, &size))
  CASE(cufftGetSize(made(CUFFT_C2C), &size))
  CASE(cufftGetSize(made(CUFFT_C2C), 0))
  CASE(cufftGetSize(fresh(), &size))
  CASE(cufftGetSize(gone(), &size))

  CASE(cufftSetAutoAllocation(fresh(), 0))
  CASE(cufftSetAutoAllocation(fresh(), 7))
  CASE(cufftSetAutoAllocation(made(CUFFT_C2C), 0))
  CASE(cufftSetAutoAllocation(gone(), 0))
  CASE(cufftSetWorkArea(fresh(), b))
  CASE(cufftSetWorkArea(made(CUFFT_C2C), b))
  CASE(cufftSetWorkArea(made(CUFFT_C2C), 0))
  CASE(cufftSetWorkArea(manual(16), 0))
  CASE(cufftSetWorkArea(manual(10007), 0))
  CASE(cufftSetWorkArea(manual(10007), off(b, 1)))
  CASE(cufftSetWorkArea(gone(), b))
  CASE(manual(16), size > 0)
  CASE(manual(10007), size > 0)
  CASE(synced(cufftExecC2C(manual(16), a, a, -1)))
  CASE(synced(cufftExecC2C(manual(10007), a, a, -1)))
  CASE(cufftSetWorkArea(manual(10007), b), synced(cufftExecC2C(p, a, a, -1)))
  CASE(cufftXtSetWorkAreaPolicy(made(CUFFT_C2C), CUFFT_WORKAREA_MINIMAL, &size))
  CASE(cufftXtSetWorkAreaPolicy(fresh(), CUFFT_WORKAREA_MINIMAL, &size))
  CASE(cufftXtSetWorkAreaPolicy(made(CUFFT_C2C), CUFFT_WORKAREA_MINIMAL, 0))
  CASE(cufftXtSetWorkAreaPolicy(made(CUFFT_C2C), CUFFT_WORKAREA_USER, &size))
  CASE(cufftXtSetWorkAreaPolicy(made(CUFFT_C2C), CUFFT_WORKAREA_PERFORMANCE, &size))
  CASE(cufftXtSetWorkAreaPolicy(made(CUFFT_C2C), (cufftXtWorkAreaPolicy)9, &size))
  CASE(cufftSetStream(fresh(), stream))
  CASE(cufftSetStream(made(CUFFT_C2C), cudaStreamPerThread))
  CASE(cufftSetStream(gone(), stream))

  CASE(cufftGetPlanPropertyInt64(fresh(), PATIENT, &value) * 1000 + value)
  CASE(cufftSetPlanPropertyInt64(fresh(), PATIENT, 5), cufftGetPlanPropertyInt64(p, PATIENT, &value), value)
  CASE(cufftSetPlanPropertyInt64(fresh(), PATIENT, 1), cufftResetPlanProperty(p, PATIENT), cufftGetPlanPropertyInt64(p, PATIENT, &value), value)
  CASE(cufftSetPlanPropertyInt64(made(CUFFT_C2C), PATIENT, 1))
  CASE(cufftResetPlanProperty(made(CUFFT_C2C), PATIENT))
  CASE(cufftGetPlanPropertyInt64(made(CUFFT_C2C), PATIENT, &value))
  CASE(cufftGetPlanPropertyInt64(fresh(), THREADS, &value), value)
  CASE(cufftSetPlanPropertyInt64(fresh(), THREADS, 3), cufftGetPlanPropertyInt64(p, THREADS, &value), value)
  CASE(cufftSetPlanPropertyInt64(fresh(), THREADS, -1))
  CASE(cufftSetPlanPropertyInt64(fresh(), (cufftProperty)9, 1))
  CASE(cufftGetPlanPropertyInt64(fresh(), (cufftProperty)9, &value))
  CASE(cufftGetPlanPropertyInt64(fresh(), PATIENT, 0))
  CASE(cufftSetPlanPropertyInt64(gone(), PATIENT, 1))

  CASE(synced(cufftExecC2C(made(CUFFT_C2C), a, b, CUFFT_FORWARD)))
  CASE(synced(cufftExecC2C(made(CUFFT_C2C), a, b, 0)))
  CASE(synced(cufftExecC2C(made(CUFFT_C2C), a, b, 2)))
  CASE(synced(cufftExecC2C(made(CUFFT_C2C), a, b, -2)))
  CASE(synced(cufftExecC2C(made(CUFFT_C2C), 0, b, -1)))
  CASE(synced(cufftExecC2C(made(CUFFT_C2C), a, 0, -1)))
  CASE(synced(cufftExecC2C(fresh(), a, b, -1)))
  CASE(synced(cufftExecC2C(gone(), a, b, -1)))
  CASE(synced(cufftExecC2C(gone(), 0, 0, -1)))
  CASE(synced(cufftExecC2C(made(CUFFT_R2C), a, b, -1)))
  CASE(synced(cufftExecC2C(made(CUFFT_C2R), a, b, 1)))
  CASE(synced(cufftExecC2C(made(CUFFT_Z2Z), a, b, -1)))
  CASE(synced(cufftExecZ2Z(made(CUFFT_C2C), Z(a), Z(b), -1)))
  CASE(synced(cufftExecR2C(made(CUFFT_C2C), R(a), b)))
  CASE(synced(cufftExecR2C(made(CUFFT_C2R), R(a), b)))
  CASE(synced(cufftExecC2R(made(CUFFT_R2C), a, R(b))))
  CASE(synced(cufftExecD2Z(made(CUFFT_R2C), D(a), Z(b))))
  CASE(synced(cufftExecZ2D(made(CUFFT_Z2Z), Z(a), D(b))))
  CASE(synced(cufftXtExec(made(CUFFT_C2C), a, b, 0)))
  CASE(synced(cufftXtExec(made(CUFFT_R2C), a, b, 0)))
  CASE(synced(cufftXtExec(made(CUFFT_R2C), a, b, CUFFT_INVERSE)))
  CASE(synced(cufftXtExec(made(CUFFT_C2R), a, b, CUFFT_FORWARD)))
  CASE(synced(cufftXtExec(made(CUFFT_C2C), 0, b, -1)))
  CASE(synced(cufftXtExec(fresh(), a, b, -1)))
  CASE(synced(cufftExecC2C(made(CUFFT_C2C), off(a, 8), off(b, 8), -1)))
  CASE(synced(cufftExecC2C(made(CUFFT_C2C), off(a, 4), b, -1)))
  CASE(synced(cufftExecC2C(made(CUFFT_C2C), a, off(b, 4), -1)))
  CASE(synced(cufftExecR2C(made(CUFFT_R2C), off(R(a), 4), b)))
  CASE(synced(cufftExecR2C(made(CUFFT_R2C, 15), off(R(a), 4), b)))
  CASE(synced(cufftExecC2R(made(CUFFT_C2R), a, off(R(b), 4))))
  CASE(synced(cufftExecC2R(made(CUFFT_C2R, 15), a, off(R(b), 4))))
  CASE(synced(cufftExecZ2Z(made(CUFFT_Z2Z), off(Z(a), 8), Z(b), -1)))
  CASE(synced(cufftExecD2Z(made(CUFFT_D2Z), off(D(a), 8), Z(b))))
  CASE(cufftPlanMany(&p, 1, I({8}), I({8}), 2, 16, I({8}), 1, 8, CUFFT_C2C, 2), synced(cufftExecC2C(p, a, a, -1)))
  CASE(cufftPlanMany(&p, 2, I({8, 8}), I({8, 8}), 1, 64, I({8, 5}), 1, 40, CUFFT_R2C, 2), synced(cufftExecR2C(p, R(a), a)))

  CASE(cufftSetStream(made(CUFFT_C2C), stream), capture(), number = cufftExecC2C(p, a, b, -1), number * 1000 + nodes())
  CASE(capture(), number = cufftCreate(&p), number * 1000 + nodes())
  CASE(cufftXtSetGPUs(fresh(), 1, I({0})))
  CASE(cufftXtClearCallback(made(CUFFT_C2C), CUFFT_CB_LD_COMPLEX))
  CASE(number = cufftExecC2C(made(CUFFT_C2C), (cufftComplex *)4096, b, -1), synced(number))
}

// A process runs the cases until one breaks its context, and the next takes over.
int main() {
  list();
  auto *next = (size_t *)mmap(0, sizeof(size_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  setbuf(stdout, 0);
  while (*next < cases.size()) {
    if (fork() == 0) {
      cudaMalloc((void **)&a, 1 << 20), cudaMalloc((void **)&b, 1 << 20), cudaStreamCreate(&stream);
      while (*next < cases.size() && cudaDeviceSynchronize() == cudaSuccess) {
        auto [text, call] = cases[(*next)++];
        alarm(10);
        printf("%s\t", text), printf("%lld\n", call());
      }
      _exit(0);
    }
    int status;
    if (wait(&status) < 0) return 1;
    if (status) printf("crashed\n");
  }
}
