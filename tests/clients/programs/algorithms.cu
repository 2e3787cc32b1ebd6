// CUB and Thrust, as NVIDIA ships them, against the host's algorithms.
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <algorithm>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <numeric>
#include <random>

#include "cases.h"

// Both libraries choose other kernels for an input that fits one tile. The last size leaves a partial tile.
static const int SIZES[] = {1, 1000, 50021};

static std::vector<unsigned> random_words(int count) {
  std::vector<unsigned> words(count);
  std::generate(words.begin(), words.end(), std::mt19937(count));
  return words;
}

// CUB is called once to ask for the size of its scratch memory, and again to do the work.
template <class Call> static void with_scratch(Call call) {
  size_t bytes = 0;
  OK(call(nullptr, bytes));
  OK(call(zeros<char>(bytes), bytes));
}

CASE(cub_reduce) {
  for (int n : SIZES) {
    auto host = random_words(n);
    unsigned *in = upload(host), *out = zeros<unsigned>(1);
    with_scratch([&](void* scratch, size_t& bytes) { return cub::DeviceReduce::Sum(scratch, bytes, in, out, n); });
    EXPECT(download(out)[0] == std::accumulate(host.begin(), host.end(), 0u));
  }
}

CASE(cub_scan) {
  for (int n : SIZES) {
    auto host = random_words(n);
    unsigned *in = upload(host), *out = zeros<unsigned>(n);
    with_scratch(
        [&](void* scratch, size_t& bytes) { return cub::DeviceScan::ExclusiveSum(scratch, bytes, in, out, n); });
    std::exclusive_scan(host.begin(), host.end(), host.begin(), 0u);
    EXPECT(download(out, n) == host);
  }
}

CASE(cub_sort) {
  for (int n : SIZES) {
    auto keys = random_words(n);
    for (unsigned& key : keys) key &= 0xf00f0f0f;  // Equal keys show whether the sort is stable.
    std::vector<unsigned> order(n);
    std::iota(order.begin(), order.end(), 0);
    unsigned *in = upload(keys), *values = upload(order), *out = zeros<unsigned>(n), *moved = zeros<unsigned>(n);
    with_scratch([&](void* scratch, size_t& bytes) {
      return cub::DeviceRadixSort::SortPairs(scratch, bytes, in, out, values, moved, n);
    });
    std::stable_sort(order.begin(), order.end(), [&](unsigned a, unsigned b) { return keys[a] < keys[b]; });
    std::sort(keys.begin(), keys.end());
    EXPECT(download(out, n) == keys);
    EXPECT(download(moved, n) == order);
  }
}

static std::vector<unsigned> download(const thrust::device_vector<unsigned>& vector) {
  return download(vector.data().get(), vector.size());
}

CASE(thrust_reduce) {
  for (int n : SIZES) {
    auto host = random_words(n);
    thrust::device_vector<unsigned> device(host);
    unsigned largest = thrust::reduce(device.begin(), device.end(), 0u, cuda::maximum<unsigned>());
    EXPECT(largest == *std::max_element(host.begin(), host.end()));
  }
}

CASE(thrust_scan) {
  for (int n : SIZES) {
    auto host = random_words(n);
    thrust::device_vector<unsigned> device(host);
    thrust::inclusive_scan(device.begin(), device.end(), device.begin());
    std::inclusive_scan(host.begin(), host.end(), host.begin());
    EXPECT(download(device) == host);
  }
}

// A comparison of the user's own makes Thrust use its merge sort.
struct ByLowByte {
  __host__ __device__ bool operator()(unsigned a, unsigned b) const { return (a & 255) < (b & 255); }
};

CASE(thrust_sort) {
  for (int n : SIZES) {
    auto host = random_words(n);
    thrust::device_vector<unsigned> device(host);
    thrust::stable_sort(device.begin(), device.end(), ByLowByte());
    std::stable_sort(host.begin(), host.end(), ByLowByte());
    EXPECT(download(device) == host);
  }
}
