// Uses of cuFFT for `anywarp check`. The argument names one, and those that start with `clean` have no bug.
#include <cuda_runtime_api.h>
#include <cufft.h>

#include <string>

static cufftComplex *array(size_t count, bool is_set = true) {
  void *memory;
  cudaMalloc(&memory, count * sizeof(cufftComplex));
  if (is_set) cudaMemset(memory, 0, count * sizeof(cufftComplex)), cudaDeviceSynchronize();
  return (cufftComplex *)memory;
}

static cufftHandle on_new_stream(cufftHandle plan) {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cufftSetStream(plan, stream);
  return plan;
}

static cufftHandle line(cufftType type, int n = 16) {
  cufftHandle plan;
  return cufftPlan1d(&plan, n, type, 1), on_new_stream(plan);
}

// Two arrays of 3 by 4 by 5, on every other element, with gaps along each axis. The last element is at 2 * 300.
static cufftHandle sparse() {
  cufftHandle plan;
  int n[] = {3, 4, 5}, room[] = {3, 6, 7};
  return cufftPlanMany(&plan, 3, n, room, 2, 382, room, 2, 382, CUFFT_C2C, 2), on_new_stream(plan);
}

int main(int, char **argv) {
  std::string name = argv[1];
  if (name == "clean_interleaved") {
    auto *in = array(602), *out = array(602, false);
    cufftExecC2C(sparse(), in, out, CUFFT_FORWARD), cufftExecC2C(sparse(), in + 1, out + 1, CUFFT_FORWARD);
    cudaDeviceSynchronize(), cufftExecC2C(sparse(), out, out, CUFFT_INVERSE);
  } else if (name == "clean_unset_padding") {
    auto *data = array(9, false);
    cudaMemset(data, 0, 16 * sizeof(float)), cudaDeviceSynchronize(), cufftExecR2C(line(CUFFT_R2C), (float *)data, data);
  } else if (name == "clean_shared_input") {
    auto *in = array(16), *one = array(16), *other = array(16);
    cufftExecC2C(line(CUFFT_C2C), in, one, CUFFT_INVERSE), cufftExecC2C(line(CUFFT_C2C), in, other, CUFFT_INVERSE);
  } else if (name == "short_spectrum") {
    cufftExecR2C(line(CUFFT_R2C), (float *)array(8), array(8));
  } else if (name == "short_by_one") {
    cufftExecC2C(sparse(), array(600), array(601), CUFFT_FORWARD);
  } else if (name == "gaps_stay_unset") {
    auto *out = array(602, false);
    cufftExecC2C(sparse(), array(601), out, CUFFT_FORWARD);
    cudaDeviceSynchronize(), cufftExecC2C(sparse(), out + 1, array(601), CUFFT_INVERSE);
  } else if (name == "overwritten_input") {
    auto *in = array(9), *one = array(8), *other = array(8);
    cufftExecC2R(line(CUFFT_C2R), in, (float *)one), cufftExecC2R(line(CUFFT_C2R), in, (float *)other);
  } else if (name == "shared_work_area") {
    cufftComplex *work = array(32768), *data[] = {array(32768), array(32768)};
    for (auto *it : data) {
      cufftHandle plan = line(CUFFT_C2C, 32768);
      cufftSetWorkArea(plan, work), cufftExecC2C(plan, it, it, CUFFT_FORWARD);
    }
  } else {
    return 2;
  }
  cudaDeviceSynchronize();
}
