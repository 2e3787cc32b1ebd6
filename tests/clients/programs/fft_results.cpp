// Runs transforms of every kind and layout. Each result is held to the definition, worked out in long double, and every
// other element of the output must be left alone. Where the definition is silent, a weighted sum of the result is printed.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime_api.h>
#include <cufftXt.h>

#include <cmath>
#include <complex>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

using Sizes = std::vector<long long>;
using Complex = std::complex<long double>;

enum Kind { C2C, R2C, C2R };
struct Side {
  Sizes embed;
  long long stride, distance;
};
struct Case {
  Sizes n;
  long long batch = 1;
  Side in, out;
};

static unsigned seed;
static long double draw() { return int((seed = seed * 1664525 + 1013904223) >> 24) / 128.0L - 1; }

// Where each element is, in the order of a packed array.
static Sizes places(Sizes n, long long batch, Side side, bool given, long long row) {
  if (!given) {
    side = {n, 1, 1};
    side.embed.back() = row;
    for (auto size : side.embed) side.distance *= size;
  }
  Sizes all = {0};
  for (size_t axis = 0; axis < n.size(); axis++) {
    Sizes more;
    for (auto place : all)
      for (long long i = 0; i < n[axis]; i++) more.push_back(place * side.embed[axis] + i);
    all = more;
  }
  Sizes batches;
  for (long long b = 0; b < batch; b++)
    for (auto place : all) batches.push_back(b * side.distance + place * side.stride);
  return batches;
}

static std::vector<Complex> transform(std::vector<Complex> x, const Sizes &n, int sign) {
  long long inner = 1;
  for (size_t axis = n.size(); axis--; inner *= n[axis]) {
    std::vector<Complex> y(x.size()), roots;
    for (long long k = 0; k < n[axis]; k++) roots.push_back(std::polar(1.0L, sign * 2 * M_PIl * k / n[axis]));
    for (long long i = 0; i < (long long)x.size(); i++) {
      long long k = i / inner % n[axis];
      for (long long j = 0; j < n[axis]; j++) y[i] += x[i + (j - k) * inner] * roots[j * k % n[axis]];
    }
    x = y;
  }
  return x;
}

static std::vector<Complex> halved(const std::vector<Complex> &x, long long row) {
  std::vector<Complex> half;
  for (size_t i = 0; i < x.size(); i++)
    if (i % row <= row / 2) half.push_back(x[i]);
  return half;
}

static std::string text(const Sizes &sizes) {
  std::string all;
  for (auto size : sizes) all += (all.empty() ? "" : "x") + std::to_string(size);
  return all.empty() ? "-" : all;
}

template <class T> static void run(Case c, Kind kind, int sign, bool in_place, bool symmetric = true) {
  const long long row = c.n.back(), half = row / 2 + 1;
  Sizes halves = c.n;
  halves.back() = half;
  bool given = !c.in.embed.empty() && !c.out.embed.empty();
  long long real_row = in_place ? 2 * half : row;
  auto side = [&](const Side &side, bool real) {
    return places(kind == C2C || real ? c.n : halves, c.batch, side, given, kind == C2C ? row : real ? real_row : half);
  };
  Sizes from = side(c.in, kind == R2C), to = side(c.out, kind == C2R);

  seed = 1;
  std::vector<Complex> x(kind == C2R ? to.size() : from.size()), y;
  for (auto &it : x) it.real(draw()), it.imag(kind == C2C ? draw() : 0);
  // Windows that overlap share their elements.
  std::map<long long, Complex> first;
  for (size_t i = 0; kind != C2R && i < x.size(); i++) x[i] = first.emplace(from[i], x[i]).first->second;
  y = transform(x, c.n, kind == C2R ? -1 : sign);
  if (kind != C2C) y = halved(y, row);
  long long count = x.size() / c.batch;
  if (kind == C2R) {
    std::swap(x, y);
    for (auto &it : y) it *= count;
    if (!symmetric)
      for (auto &it : x) it.real(draw()), it.imag(draw());
  }

  long long room = 64;
  for (auto place : from) room = std::max(room, 2 * place + 64);
  for (auto place : to) room = std::max(room, 2 * place + 64);
  const T mark = 12345;
  std::vector<T> input(room, mark), output(room, mark), after(room);
  for (size_t i = 0; i < from.size(); i++)
    if (kind == R2C) input[from[i]] = x[i].real();
    else input[2 * from[i]] = x[i].real(), input[2 * from[i] + 1] = x[i].imag();
  void *in, *out;
  size_t bytes = room * sizeof(T), work;
  cudaMalloc(&in, bytes), cudaMalloc(&out, bytes);
  cudaMemcpy(in, input.data(), bytes, cudaMemcpyHostToDevice), cudaMemcpy(out, output.data(), bytes, cudaMemcpyHostToDevice);

  cufftHandle plan;
  cufftCreate(&plan);
  cufftType type = cufftType((kind == C2C ? CUFFT_C2C : kind == R2C ? CUFFT_R2C : CUFFT_C2R) + (sizeof(T) == 8 ? 0x40 : 0));
  auto list = [](Sizes &sizes) { return sizes.empty() ? nullptr : sizes.data(); };
  int status = cufftMakePlanMany64(plan, c.n.size(), c.n.data(), list(c.in.embed), c.in.stride, c.in.distance, list(c.out.embed),
                                   c.out.stride, c.out.distance, type, c.batch, &work);
  void *target = in_place ? in : out;
  if (!status) switch (type) {
      case CUFFT_C2C: status = cufftExecC2C(plan, (cufftComplex *)in, (cufftComplex *)target, sign); break;
      case CUFFT_R2C: status = cufftExecR2C(plan, (float *)in, (cufftComplex *)target); break;
      case CUFFT_C2R: status = cufftExecC2R(plan, (cufftComplex *)in, (float *)target); break;
      case CUFFT_Z2Z: status = cufftExecZ2Z(plan, (cufftDoubleComplex *)in, (cufftDoubleComplex *)target, sign); break;
      case CUFFT_D2Z: status = cufftExecD2Z(plan, (double *)in, (cufftDoubleComplex *)target); break;
      case CUFFT_Z2D: status = cufftExecZ2D(plan, (cufftDoubleComplex *)in, (double *)target); break;
    }
  cudaMemcpy(output.data(), target, bytes, cudaMemcpyDeviceToHost), cudaMemcpy(after.data(), in, bytes, cudaMemcpyDeviceToHost);
  cufftDestroy(plan), cudaFree(in), cudaFree(out);

  long double error = 0, norm = 0, sum = 0;
  for (size_t i = 0; i < to.size(); i++) {
    T *at = &output[kind == C2R ? to[i] : 2 * to[i]];
    Complex got(at[0], kind == C2R ? 0 : at[1]);
    error += std::norm(got - y[i]), norm += std::norm(y[i]), sum += got.real() * (i % 7 + 1);
    at[0] = at[kind != C2R] = mark;
  }
  if (in_place)
    for (auto place : from) output[kind == R2C ? place : 2 * place] = output[kind == R2C ? place : 2 * place + 1] = mark;
  bool right = error <= norm * (sizeof(T) == 8 ? 1e-29 : 1e-11), alone = output == std::vector<T>(room, mark);
  printf("%s %s %s of %s, %lld times, %s/%lld/%lld to %s/%lld/%lld\t", sizeof(T) == 8 ? "f64" : "f32",
         kind == R2C ? "R2C" : kind == C2R ? "C2R" : sign < 0 ? "forward" : "inverse", in_place ? "in place" : "apart",
         text(c.n).c_str(), c.batch, text(c.in.embed).c_str(), c.in.stride, c.in.distance, text(c.out.embed).c_str(), c.out.stride,
         c.out.distance);
  if (status) printf("status %d\n", status);
  else if (!symmetric) printf("not symmetric, sum %.0Lf\n", sum);
  else printf("%s%s%s\n", right ? "right" : "wrong", alone ? "" : ", and wrote elsewhere", in_place || after == input ? "" : ", and changed its input");
}

template <class T> static void all() {
  Case packed[] = {{{1}},       {{2}},     {{3}, 2},    {{16}},      {{15}, 3},      {{30}, 5},      {{97}, 2},   {{256}, 3},
                   {{1, 1}},    {{1, 6}},  {{6, 1}},    {{8, 8}},    {{5, 7}, 2},    {{12, 10}, 3},  {{37, 20}},  {{64, 48}},
                   {{1, 1, 1}}, {{4, 1, 1}}, {{4, 1, 5}}, {{4, 4, 4}}, {{3, 5, 7}, 2}, {{18, 17, 10}}, {{8}, 600}};
  for (auto &c : packed)
    for (bool in_place : {false, true}) {
      run<T>(c, C2C, -1, in_place), run<T>(c, C2C, 1, in_place), run<T>(c, R2C, -1, in_place), run<T>(c, C2R, 1, in_place);
    }
  Case spread[] = {
      {{12}, 5, {{12}, 5, 1}, {{12}, 5, 1}},
      {{12}, 40, {{12}, 40, 1}, {{12}, 1, 12}},
      {{9}, 3, {{9}, 2, 21}, {{9}, 3, 30}},
      {{8}, 3, {{8}, 1, 9}, {{8}, 1, 11}},
      {{8}, 2, {{8}, 2, 16}, {{}, 3, 50}},
      {{8}, 2, {{}, 3, 50}, {{8}, 2, 16}},
      {{6, 10}, 2, {{7, 12}, 1, 90}, {{6, 11}, 2, 140}},
      {{5, 4}, 3, {{5, 4}, 3, 1}, {{5, 4}, 3, 1}},
      {{3, 4, 5}, 2, {{3, 6, 7}, 2, 300}, {{4, 5, 8}, 1, 170}},
  };
  for (auto &c : spread) run<T>(c, C2C, -1, false), run<T>(c, R2C, -1, false), run<T>(c, C2R, 1, false);
  // Windows that overlap, and in place with other layouts.
  run<T>({{16}, 5, {{16}, 1, 4}, {{16}, 1, 16}}, C2C, -1, false), run<T>({{16}, 5, {{16}, 1, 4}, {{9}, 1, 9}}, R2C, -1, false);
  run<T>(spread[0], C2C, -1, true), run<T>(spread[7], C2C, 1, true);
  run<T>({{6, 10}, 2, {{7, 12}, 2, 200}, {{7, 12}, 2, 200}}, C2C, -1, true);
  run<T>({{6, 10}, 2, {{6, 14}, 1, 84}, {{6, 7}, 1, 42}}, R2C, -1, true);
  run<T>({{6, 10}, 2, {{6, 7}, 1, 42}, {{6, 14}, 1, 84}}, C2R, 1, true);
  run<T>({{12}, 5, {{12}, 5, 1}, {{12}, 1, 12}}, C2C, -1, true);
  run<T>({{8}, 3, {{8}, 1, 8}, {{5}, 1, 5}}, R2C, -1, true);
  for (Sizes n : {Sizes{2}, {7}, {8}, {12}, {64}, {202}, {1024}, {4, 4}, {5, 6}, {6, 5}, {4, 4, 4}}) run<T>({n}, C2R, 1, false, false);
}

// Each array is one impulse, whose spectrum is a wave. That is transformed back in a graph. Checking takes no sums, so
// these can be large enough for several threads.
template <class T> static void impulses(Sizes n, long long batch, cudaDataType real, cudaDataType complex, double tolerance) {
  long long count = 1, half = n.back() / 2 + 1;
  for (auto size : n) count *= size;
  long long waves = count / n.back() * half;
  auto place = [&](long long array) { return (array * 7919 + count / 3) % count; };
  T *x, *y;
  cudaMallocManaged((void **)&x, batch * count * sizeof(T)), cudaMallocManaged((void **)&y, batch * waves * 2 * sizeof(T));
  for (long long i = 0; i < batch * count; i++) x[i] = T(i % count == place(i / count) ? 1.0f : 0.0f);

  cudaStream_t stream;
  cufftHandle there, back;
  size_t work;
  cudaStreamCreate(&stream), cufftCreate(&there), cufftCreate(&back);
  int status = cufftXtMakePlanMany(there, n.size(), n.data(), 0, 1, 1, real, 0, 1, 1, complex, batch, &work, complex);
  status |= cufftXtMakePlanMany(back, n.size(), n.data(), 0, 1, 1, complex, 0, 1, 1, real, batch, &work, complex);
  status |= cufftSetStream(there, stream) | cufftSetStream(back, stream);
  status |= cufftXtExec(there, x, y, CUFFT_FORWARD), status |= cudaStreamSynchronize(stream);
  double worst = 0;
  for (long long i = 0; i < batch * waves; i++) {
    double turns = 0;
    for (long long axis = n.size() - 1, k = i % waves, j = place(i / waves); axis >= 0; j /= n[axis--]) {
      long long size = axis + 1 == (long long)n.size() ? half : n[axis];
      turns += double(k % size * (j % n[axis]) % n[axis]) / n[axis], k /= size;
    }
    worst = std::max(worst, std::abs(std::complex<double>(double(y[2 * i]), double(y[2 * i + 1])) - std::polar(1.0, -2 * M_PI * turns)));
  }

  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), status |= cufftXtExec(back, y, x, CUFFT_INVERSE);
  status |= cudaStreamEndCapture(stream, &graph), status |= cudaGraphInstantiate(&executable, graph, 0);
  bool waited = double(x[place(0)]) == 1;
  status |= cudaGraphLaunch(executable, stream), status |= cudaStreamSynchronize(stream);
  for (long long i = 0; i < batch * count; i++) worst = std::max(worst, std::abs(double(x[i]) / count - (i % count == place(i / count))));
  printf("impulses of type %d and size %s, %lld times\t%s\n", real, text(n).c_str(), batch, status || !waited || !(worst < tolerance) ? "wrong" : "right");
  cufftDestroy(there), cufftDestroy(back), cudaFree(x), cudaFree(y);
}

int main() {
  all<float>(), all<double>();
  impulses<float>({512}, 301, CUDA_R_32F, CUDA_C_32F, 1e-5), impulses<float>({300, 350}, 1, CUDA_R_32F, CUDA_C_32F, 1e-5);
  impulses<double>({30, 37, 50}, 2, CUDA_R_64F, CUDA_C_64F, 1e-13), impulses<double>({20011}, 3, CUDA_R_64F, CUDA_C_64F, 1e-13);
  impulses<__half>({64}, 3, CUDA_R_16F, CUDA_C_16F, 1e-2), impulses<__nv_bfloat16>({8, 16}, 2, CUDA_R_16BF, CUDA_C_16BF, 5e-2);
}
