// cuBLAS among kernels, streams and graphs, built with NVIDIA's headers. check.h says what BUG does.
#include <cublasLt.h>
#include <cublas_v2.h>

#include "check.h"

const int N = 8;
const float one = 1, zero = 0;

static cublasHandle_t handle_on(cudaStream_t stream) {
  cublasHandle_t handle;
  OK(cublasCreate(&handle));
  OK(cublasSetStream(handle, stream));
  return handle;
}

static void multiply(cublasHandle_t handle, const float *a, int lda, const float *beta, float *c) {
  OK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, N, N, N, &one, a, lda, a, N, beta, c, N));
}

__global__ void fill(float *matrix, float value) { matrix[threadIdx.x] = value; }

__global__ void fill_triangle(float *matrix, bool upper) {
  int i = threadIdx.x % N, j = threadIdx.x / N;
  if (upper ? i < j : i > j) matrix[threadIdx.x] = 1;
}

CASE(leading_dimension) { multiply(handle_on(0), filled<float>(N * N), N + bug, &zero, unset<float>(N * N)); }

CASE(unset_result) { multiply(handle_on(0), filled<float>(N * N), N, bug ? &one : &zero, unset<float>(N * N)); }

CASE(race_with_a_kernel) {
  float *a = filled<float>(N * N), *c = unset<float>(N * N);
  cudaStream_t stream = new_stream();
  cublasHandle_t handle = handle_on(bug ? new_stream() : stream);
  fill<<<1, N * N, 0, stream>>>(a, 2);
  multiply(handle, a, N, &zero, c);
  EXPECT(fetch(c) == 4 * N || bug);
}

// The diagonal is never set, and a kernel writes the other triangle meanwhile.
CASE(triangle) {
  float *a = unset<float>(N * N), *b = filled<float>(N * N, 1);
  fill_triangle<<<1, N * N>>>(a, true);
  OK(cudaDeviceSynchronize());
  if (!bug) fill_triangle<<<1, N * N, 0, new_stream()>>>(a, false);
  OK(cublasStrmm(handle_on(new_stream()), CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_N,
                 bug ? CUBLAS_DIAG_NON_UNIT : CUBLAS_DIAG_UNIT, N, N, &one, a, N, b, N, b, N));
  EXPECT(fetch(b) == N || bug);
}

// Two streams scale alternate elements.
CASE(increments) {
  float *x = filled<float>(2 * N, 3), two = 2;
  OK(cublasSscal(handle_on(new_stream()), N, &two, x, 2));
  OK(cublasSscal(handle_on(new_stream()), N, &two, x + !bug, 2));
  EXPECT(fetch(x + 1) == 6 || bug);
}

CASE(member_of_a_batch) {
  float *a = filled<float>(N * N, 1), *c = unset<float>(N * N), *last = unset<float>(N * N - bug);
  float **inputs = upload<float *>({a, a}), **outputs = upload<float *>({c, last});
  OK(cublasSgemmBatched(handle_on(0), CUBLAS_OP_N, CUBLAS_OP_T, N, N, N, &one, inputs, N, inputs, N, &zero, outputs, N, 2));
  EXPECT(bug || fetch(last) == N);
}

// The descriptors live in the program's own structures.
CASE(bias) {
  float *a = filled<float>(N * N, 1), *d = unset<float>(N * N), *bias = filled<float>(N - bug, -3);
  cublasLtMatmulDescOpaque_t operation;
  cublasLtMatrixLayoutOpaque_t layout;
  cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_RELU_BIAS;
  OK(cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  OK(cublasLtMatrixLayoutInit(&layout, CUDA_R_32F, N, N, N));
  OK(cublasLtMatmulDescSetAttribute(&operation, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue));
  OK(cublasLtMatmulDescSetAttribute(&operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias, sizeof bias));
  cublasLtHandle_t handle;
  OK(cublasLtCreate(&handle));
  OK(cublasLtMatmul(handle, &operation, &one, a, &layout, a, &layout, &zero, d, &layout, d, &layout, 0, 0, 0, 0));
  EXPECT(bug || fetch(d) == N - 3);
}

// A scalar on the host is kept as it was in the call, and one on the device is read in each launch.
CASE(correct_graph) {
  float *x = filled<float>(N, 1), *norm = unset<float>(1), factor = 2;
  cudaStream_t stream = new_stream();
  cublasHandle_t handle = handle_on(stream);
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cublasSscal(handle, N, &factor, x, 1));
  OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
  OK(cublasSasum(handle, N, x, 1, norm));
  OK(cublasSscal(handle, N, norm, x, 1));
  OK(cudaStreamEndCapture(stream, &graph));
  factor = 100;
  EXPECT(fetch(x) == 1);
  OK(cudaGraphInstantiate(&ready, graph));
  OK(cudaGraphLaunch(ready, stream));
  EXPECT(fetch(x) == 32);
  OK(cudaGraphLaunch(ready, stream));
  EXPECT(fetch(x) == 32768);
}

CASE(correct_versions) {
  int version, major;
  OK(cublasGetVersion(handle_on(0), &version));
  OK(cublasGetProperty(MAJOR_VERSION, &major));
  EXPECT(major == CUBLAS_VER_MAJOR && version / 10000 == major && cublasLtGetVersion() == (size_t)version);
}

CASE(correct_log) {
  EXPECT(cublasLtLoggerSetLevel(7) == CUBLAS_STATUS_INVALID_VALUE);
  EXPECT(cublasLtLoggerOpenFile("/no/such/folder") == CUBLAS_STATUS_INVALID_VALUE);
  OK(cublasLtLoggerSetFile(stdout));
  for (int level : {1, 2}) {
    OK(cublasLtLoggerSetLevel(level));
    case_bias();
  }
  OK(cublasLtLoggerSetCallback([](int level, const char *function, const char *) { printf("%d %s\n", level, function); }));
  case_bias();
  OK(cublasLtLoggerForceDisable());
  case_bias();
}

CASE(wild_size) {
  float *a = filled<float>(N * N);
  OK(cublasStpmv(handle_on(0), CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_N, CUBLAS_DIAG_UNIT, bug ? 2000000000 : N, a, a, 1));
  EXPECT(cudaDeviceSynchronize() == (bug ? cudaErrorIllegalAddress : cudaSuccess));
}

CASE(correct_refusals) {
  float *a = filled<float>(N * N);
  cublasHandle_t handle = handle_on(0);
  EXPECT(cublasSgemm(handle, CUBLAS_OP_T, CUBLAS_OP_N, 2, N, N, &one, a, 2, a, N, &zero, a, N) == CUBLAS_STATUS_INVALID_VALUE);
  EXPECT(cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, N, N, N, &one, a, CUDA_R_16BF, N, a, CUDA_R_16BF, N, &zero, a,
                      CUDA_R_16BF, N, CUBLAS_COMPUTE_16F, CUBLAS_GEMM_DEFAULT) == CUBLAS_STATUS_NOT_SUPPORTED);
}
