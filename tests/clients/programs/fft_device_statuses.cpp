// What cuFFT answers for plans on several devices. It names device 0 several times, so one GPU can answer.
// Each row has a process of its own, since some mistakes end NVIDIA's context or the program.
#include <cuda_runtime_api.h>
#include <cufftXt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <vector>

static int zeros[17];
static size_t work[17];
static std::string said;

// Whether it is success.
static bool say(const char *step, long long status) {
  said += (said.empty() ? "" : ", ") + (step + (" " + std::to_string(status)));
  return !status;
}

template <typename F> static void row(const std::string &name, F ask) {
  fflush(stdout);
  if (!fork()) ask(), printf("%s\t%s\n", name.c_str(), said.c_str()), fflush(stdout), _exit(0);
  int status;
  wait(&status);
  if (status) printf("%s\tcrashes\n", name.c_str());
}

static cufftHandle on(int count) {
  cufftHandle plan;
  cufftCreate(&plan), cufftXtSetGPUs(plan, count, zeros);
  return plan;
}

struct Shape {
  const char *name;
  std::vector<int> n;
  cufftType type;
  int batch = 1;

  int make(cufftHandle plan) {
    return cufftMakePlanMany(plan, n.size(), n.data(), 0, 1, 0, 0, 1, 0, type, batch, work);
  }
  cufftHandle made(int count = 2) {
    cufftHandle plan = on(count);
    return make(plan), plan;
  }
  int direction() { return type == CUFFT_C2R ? CUFFT_INVERSE : CUFFT_FORWARD; }
};

// Null if the plan has no use for that format.
static cudaLibXtDesc *with(cufftHandle plan, int format) {
  cudaLibXtDesc *array;
  return cufftXtMalloc(plan, &array, (cufftXtSubFormat)format) || !array->descriptor->size[0] ? nullptr : array;
}

static void life(Shape shape, int format) {
  static float host[1 << 16];
  cufftHandle plan = shape.made();
  cudaLibXtDesc *array;
  if (!say("malloc", cufftXtMalloc(plan, &array, (cufftXtSubFormat)format))) return;
  for (int part : {0, 1}) say("bytes", array->descriptor->size[part]);
  say("upload", cufftXtMemcpy(plan, array, host, CUFFT_COPY_HOST_TO_DEVICE));
  say("download", cufftXtMemcpy(plan, host, array, CUFFT_COPY_DEVICE_TO_HOST));
  for (int other : {2, 3})
    if (auto *target = with(plan, other))
      if (say("copy", cufftXtMemcpy(plan, target, array, CUFFT_COPY_DEVICE_TO_DEVICE))) say("to", target->subFormat);
  if (say("transform", cufftXtExecDescriptor(plan, array, array, shape.direction()))) say("to", array->subFormat);
}

int main() {
  for (int count : {1, 16, 17})
    row(std::to_string(count) + " devices", [&] {
      cufftHandle plan;
      cufftCreate(&plan), say("set", cufftXtSetGPUs(plan, count, zeros));
    });
  for (int count : {2, 4, 8, 16})
    row("lines on " + std::to_string(count), [&] {
      for (int shift = 5; shift <= 27; shift++) {
        cufftHandle plan = on(count);
        cufftXt1dFactors factors;
        cufftSetAutoAllocation(plan, 0);
        if (int status = cufftMakePlan1d(plan, 1 << shift, CUFFT_C2C, 1, work)) say("refused", status);
        else cufftXtQueryPlan(plan, &factors, CUFFT_QUERY_1D_FACTORS), say(std::to_string(factors.stringCount).c_str(), factors.factor2);
        cufftDestroy(plan);
      }
    });
  Shape line{"line", {256}, CUFFT_C2C}, plane{"plane", {33, 34}, CUFFT_C2C}, batch{"batch", {10}, CUFFT_C2C, 3};
  for (Shape shape : {line, plane, batch,
                      {"real plane", {33, 34}, CUFFT_R2C}, {"plane's spectrum", {33, 34}, CUFFT_C2R},
                      {"real box", {33, 35, 6}, CUFFT_R2C}, {"box's spectrum", {33, 35, 6}, CUFFT_C2R},
                      {"real batch", {10}, CUFFT_R2C, 3}, {"batch of spectra", {10}, CUFFT_C2R, 3}})
    for (int format = 0; format < 5; format++)
      row(shape.name + (" in format " + std::to_string(format)), [&] { life(shape, format); });
  for (Shape shape : {line, plane, batch}) {
    std::string name = shape.name;
    for (auto [from, to] : {std::pair{0, 1}, {2, 2}})
      row(name + " from format " + std::to_string(from) + " to another array", [&, from = from, to = to] {
        cufftHandle plan = shape.made();
        auto *input = with(plan, from), *output = with(plan, to);
        if (input && output && say("transform", cufftXtExecDescriptor(plan, input, output, -1))) say("to", output->subFormat);
      });
    row(name + " with a plan for more devices", [&] {
      auto *array = with(shape.made(), 2);
      say("transform", cufftXtExecDescriptor(shape.made(4), array, array, -1));
    });
    row(name + " with a pointer", [&] {
      cufftHandle plan = shape.made();
      void *data = with(plan, 2)->descriptor->data[0];
      say("transform", cufftXtExec(plan, data, data, -1));
    });
  }
  row("strides", [] {
    int n[] = {32, 32}, wide[] = {32, 40};
    say("batch", cufftMakePlanMany(on(2), 1, n, n, 2, 64, n, 2, 64, CUFFT_C2C, 2, work));
    say("gaps", cufftMakePlanMany(on(2), 1, n, n, 1, 40, n, 1, 40, CUFFT_C2C, 2, work));
    say("plane", cufftMakePlanMany(on(2), 2, n, wide, 1, 1280, wide, 1, 1280, CUFFT_C2C, 1, work));
  });
}
