// cuFFT's plans for several devices, held to a plan for one and to the orders in cuFFT's manual. It prints only what is wrong.
// With the argument `race`, it changes a part while a transform is queued.
#include <cuda_runtime_api.h>
#include <cufftXt.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <vector>

using Numbers = std::vector<float>;
using Sizes = std::vector<int>;
#define IS(call, expected) \
  if (long long got = (call); got != (expected)) printf("line %d: %s is %lld\n", __LINE__, #call, got)
#define OK(call) IS(call, 0)

static int devices[] = {1, 0, 3, 2};
static size_t work[4];

static cufftHandle on(int count) {
  cufftHandle plan;
  OK(cufftCreate(&plan));
  if (count > 1) OK(cufftXtSetGPUs(plan, count, devices));
  return plan;
}

static int make(cufftHandle plan, Sizes n, cufftType type = CUFFT_C2C, int batch = 1) {
  return cufftMakePlanMany(plan, n.size(), n.data(), 0, 1, 0, 0, 1, 0, type, batch, work);
}

static cufftHandle made(int count, Sizes n, cufftType type = CUFFT_C2C, int batch = 1) {
  cufftHandle plan = on(count);
  OK(make(plan, n, type, batch));
  return plan;
}

static Numbers noise(size_t count) {
  Numbers numbers(count);
  for (float &it : numbers) it = rand() % 201 - 100;
  return numbers;
}

static bool alike(const Numbers &a, const Numbers &b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](float a, float b) { return fabs(a - b) < 0.1; });
}

// Forward. It is in place if the result has as many numbers.
static Numbers on_one(Sizes n, cufftType type, int batch, const Numbers &input, size_t count) {
  void *from, *to;
  Numbers result(count);
  cudaMalloc(&from, input.size() * 4), cudaMalloc(&to, count * 4);
  if (count == input.size()) to = from;
  cudaMemcpy(from, input.data(), input.size() * 4, cudaMemcpyDefault);
  OK(cufftXtExec(made(1, n, type, batch), from, to, CUFFT_FORWARD));
  cudaMemcpy(result.data(), to, count * 4, cudaMemcpyDefault);
  return result;
}

static cudaLibXtDesc *with(cufftHandle plan, cufftXtSubFormat format, Numbers numbers = {}) {
  cudaLibXtDesc *array;
  OK(cufftXtMalloc(plan, &array, format));
  if (!numbers.empty()) OK(cufftXtMemcpy(plan, array, numbers.data(), CUFFT_COPY_HOST_TO_DEVICE));
  return array;
}

static Numbers whole(cufftHandle plan, cudaLibXtDesc *array, size_t count) {
  Numbers numbers(count);
  OK(cufftXtMemcpy(plan, numbers.data(), array, CUFFT_COPY_DEVICE_TO_HOST));
  return numbers;
}

// Whether a part is on its device, and has `count` complex numbers, each of which is at `place` in `all`.
template <typename F> static bool holds(cudaLibXtDesc *array, int part, int count, const Numbers &all, F place) {
  Numbers ours(2 * count), theirs;
  cudaPointerAttributes where;
  OK(cudaPointerGetAttributes(&where, array->descriptor->data[part]));
  OK(cudaMemcpy(ours.data(), array->descriptor->data[part], 8 * count, cudaMemcpyDefault));
  for (int at = 0; at < 2 * count; at++) theirs.push_back(all[2 * place(at / 2) + at % 2]);
  return where.device == devices[part] && alike(ours, theirs);
}

static void line(int count, int n, cufftXtSubFormat format) {
  Numbers input = noise(2 * n), expected = on_one({n}, CUFFT_C2C, 1, input, 2 * n);
  cufftHandle plan = made(count, {n});
  cudaLibXtDesc *array = with(plan, format, input), *natural = with(plan, CUFFT_XT_FORMAT_INPLACE);
  OK(cufftXtExecDescriptorC2C(plan, array, natural, CUFFT_FORWARD));
  IS(alike(whole(plan, natural, 2 * n), expected), true);
  OK(cufftXtExecDescriptorC2C(plan, array, array, CUFFT_FORWARD));
  IS(array->subFormat, CUFFT_XT_FORMAT_INPLACE_SHUFFLED);
  IS(cufftXtExecDescriptorC2C(plan, array, array, CUFFT_INVERSE), CUFFT_INVALID_TYPE);
  IS(alike(whole(plan, array, 2 * n), expected), true);
  OK(cufftXtMemcpy(plan, natural, array, CUFFT_COPY_DEVICE_TO_DEVICE));
  cufftXt1dFactors f;
  OK(cufftXtQueryPlan(plan, &f, CUFFT_QUERY_1D_FACTORS));
  IS(f.stringCount * f.stringLength, n);
  for (int part = 0, each = n / count; part < count; part++) {
    IS(holds(natural, part, each, expected, [&](int at) { return part * each + at; }), true);
    auto place = [&](int at) {
      int string = (part * each + at) >> f.stringShift, substring = at >> f.substringShift & f.factor2Mask;
      return (substring << f.factor1Shift) + string * f.substringLength + (at & f.substringMask);
    };
    IS(holds(array, part, each, expected, place), true);
  }
  OK(cufftXtFree(array) | cufftXtFree(natural) | cufftDestroy(plan));
}

// On 3 devices, which get 12, 12 and 11 of the 35 values of x, and these of y.
static void slabs(Sizes n, cufftType type, Sizes ys, int depth) {
  int y = ys[0] + ys[1] + ys[2], count = 2 * 35 * y * depth, points = 35 * n[1] * (n.size() > 2 ? n[2] : 1);
  Numbers input = noise(count), expected = on_one(n, type, 1, input, count);
  cufftHandle plan = made(3, n, type), back = type == CUFFT_C2C ? plan : made(3, n, CUFFT_C2R);
  cudaLibXtDesc *array = with(plan, CUFFT_XT_FORMAT_INPLACE, input);
  IS(holds(array, 2, 11 * y * depth, input, [&](int at) { return 24 * y * depth + at; }), true);
  OK(cufftXtExecDescriptor(plan, array, array, CUFFT_FORWARD));
  IS(alike(whole(plan, array, count), expected), true);
  for (int part = 0, first = 0; part < 3; first += ys[part++]) {
    int row = ys[part] * depth;
    IS(holds(array, part, 35 * row, expected, [&](int at) { return (at / row * y + first) * depth + at % row; }), true);
  }
  OK(cufftXtExecDescriptor(back, array, array, CUFFT_INVERSE));
  IS(array->subFormat, CUFFT_XT_FORMAT_INPLACE);
  Numbers again = whole(back, array, count);
  for (int at = 0, row = n.back() / 2 * 2 + 2; at < count; at++) {
    bool is_padding = type == CUFFT_R2C && at % row >= n.back();
    again[at] = is_padding ? input[at] : again[at] / points;
  }
  IS(alike(again, input), true);
}

// Its stream is of a device that has none of the data, and one of its devices may have no transform.
static void batch(int count, bool has_race) {
  Numbers input = noise(10 * count), expected = on_one({10}, CUFFT_R2C, count, input, 12 * count);
  cufftHandle plan = made(3, {10}, CUFFT_R2C, count);
  cudaLibXtDesc *from = with(plan, CUFFT_XT_FORMAT_INPUT, input), *to = with(plan, CUFFT_XT_FORMAT_OUTPUT);
  IS(from->descriptor->size[0], (count + 2) / 3 * 40);
  IS(to->descriptor->size[2], count / 3 * 48);
  cudaStream_t stream;
  cudaSetDevice(2), cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSetDevice(0);
  OK(cufftSetStream(plan, stream));
  OK(cufftXtExecDescriptorR2C(plan, from, to));
  if (has_race) cudaMemset(from->descriptor->data[1], 0, 4);
  IS(alike(whole(plan, to, 12 * count), expected) || has_race, true);
  to->subFormat = CUFFT_XT_FORMAT_1D_INPUT_SHUFFLED;
  IS(alike(whole(plan, to, 12 * count), expected) || has_race, true);
  IS(cufftXtMalloc(plan, &from, CUFFT_XT_FORMAT_1D_INPUT_SHUFFLED), CUFFT_INVALID_PLAN);
  IS(cufftXtMemcpy(plan, to, to, CUFFT_COPY_DEVICE_TO_DEVICE), CUFFT_INVALID_VALUE);
  IS(cufftXtExecDescriptorR2C(plan, from, from), CUFFT_INVALID_VALUE);
}

static void refusals() {
  int absent[] = {0, 4}, n = 8, current;
  IS(cufftXtSetGPUs(on(1), 2, absent), CUFFT_INVALID_DEVICE);
  IS(cufftXtSetGPUs(made(1, {64}), 2, devices), CUFFT_INVALID_PLAN);
  for (Sizes n : {Sizes{32}, {96}, {31, 32}, {3, 32, 32}, {1}}) IS(make(on(2), n), CUFFT_INVALID_SIZE);
  IS(make(on(3), {1024}), CUFFT_INVALID_SIZE);
  IS(make(on(2), {1024}, CUFFT_R2C), CUFFT_INVALID_SIZE);
  OK(cufftMakePlanMany(on(2), 1, &n, &n, 1, 8, &n, 1, 8, CUFFT_C2C, 2, work));
  IS(cufftMakePlanMany(on(2), 1, &n, &n, 2, 16, &n, 2, 16, CUFFT_C2C, 2, work), CUFFT_NOT_SUPPORTED);

  cufftHandle plan = on(2);
  OK(cufftSetAutoAllocation(plan, 0) | make(plan, {32, 32}));
  cudaLibXtDesc *array = with(plan, CUFFT_XT_FORMAT_INPLACE, noise(2048)), *other = with(plan, CUFFT_XT_FORMAT_INPLACE);
  IS(cufftXtExecDescriptorC2C(plan, array, array, CUFFT_FORWARD), CUFFT_NO_WORKSPACE);
  IS(work[1], other->descriptor->size[1]);
  OK(cufftXtSetWorkArea(plan, other->descriptor->data) | cufftXtExecDescriptorC2C(plan, array, array, CUFFT_FORWARD));
  IS(cufftXtExecDescriptorC2C(plan, array, other, CUFFT_FORWARD), CUFFT_EXEC_FAILED);
  IS(cufftXtExecDescriptorZ2Z(plan, array, array, CUFFT_FORWARD), CUFFT_INVALID_PLAN);
  IS(cufftXtExecDescriptorC2C(made(3, {32, 32}), array, array, CUFFT_FORWARD), CUFFT_INVALID_VALUE);
  IS(cufftXtExec(plan, array->descriptor->data[0], array->descriptor->data[0], CUFFT_FORWARD), CUFFT_INTERNAL_ERROR);
  IS(cufftXtMalloc(made(1, {64}), &other, CUFFT_XT_FORMAT_INPLACE), CUFFT_INVALID_PLAN);
  OK(cufftXtFree(array));
  IS(cufftXtFree(array), CUFFT_INVALID_VALUE);
  OK(cudaGetDevice(&current) | current);
}

int main(int arguments, char **) {
  if (arguments > 1) return batch(7, true), 0;
  for (int count : {2, 4})
    for (int n : {64, 128, 8192})
      for (auto format : {CUFFT_XT_FORMAT_INPLACE, CUFFT_XT_FORMAT_1D_INPUT_SHUFFLED}) line(count, n, format);
  slabs({35, 40}, CUFFT_C2C, {14, 13, 13}, 1);
  slabs({35, 32, 3}, CUFFT_C2C, {11, 11, 10}, 3);
  slabs({35, 39}, CUFFT_R2C, {7, 7, 6}, 1);
  slabs({35, 33, 6}, CUFFT_R2C, {11, 11, 11}, 4);
  batch(7, false), batch(2, false), refusals();
  puts("done");
}
