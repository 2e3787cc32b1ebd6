// CUB's algorithms, which are correct and must come out clean. See check.h.
#include <algorithm>
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <numeric>

#include "check.h"

// One tile that is not full, and many tiles of which the last is not.
static const int SIZES[] = {77, 30011};

template <class T> std::vector<T> scattered(int count) {
  std::vector<T> values(count);
  for (int i = 0; i < count; i++) values[i] = (i * 2654435761u) >> 17;
  return values;
}

// Calls an algorithm for the size of its scratch memory, and then with it.
template <class F> void with_scratch(F algorithm) {
  size_t bytes = 0;
  EXPECT(algorithm(nullptr, bytes) == cudaSuccess);
  EXPECT(algorithm(unset<char>(bytes), bytes) == cudaSuccess);
}

CASE(correct_reduce) {
  for (int count : SIZES) {
    auto values = scattered<int>(count);
    int *in = upload(values), *out = unset(1);
    with_scratch([&](void *scratch, size_t &bytes) { return cub::DeviceReduce::Sum(scratch, bytes, in, out, count); });
    EXPECT(fetch(out) == std::accumulate(values.begin(), values.end(), 0));
  }
}

template <class T> void scan() {
  for (int count : SIZES) {
    auto values = scattered<T>(count);
    T *in = upload(values), *out = unset<T>(count);
    with_scratch([&](void *scratch, size_t &bytes) { return cub::DeviceScan::InclusiveSum(scratch, bytes, in, out, count); });
    std::partial_sum(values.begin(), values.end(), values.begin());
    EXPECT(download(out, count) == values);
  }
}
CASE(correct_scan) { scan<int>(); }
CASE(correct_scan_of_doubles) { scan<double>(); }

CASE(correct_radix_sort) {
  for (int count : SIZES) {
    auto values = scattered<unsigned>(count);
    unsigned *in = upload(values), *out = unset<unsigned>(count);
    with_scratch([&](void *scratch, size_t &bytes) { return cub::DeviceRadixSort::SortKeys(scratch, bytes, in, out, count); });
    std::sort(values.begin(), values.end());
    EXPECT(download(out, count) == values);
  }
}

CASE(correct_merge_sort) {
  for (int count : SIZES) {
    auto values = scattered<int>(count);
    int *keys = upload(values);
    with_scratch([&](void *scratch, size_t &bytes) {
      return cub::DeviceMergeSort::SortKeys(scratch, bytes, keys, count, cuda::std::less<int>());
    });
    std::sort(values.begin(), values.end());
    EXPECT(download(keys, count) == values);
  }
}
