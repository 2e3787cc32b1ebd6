// Bad addresses, and reads of unset memory. See check.h.
#include "check.h"

__global__ void fill(int *out, int last) {
  if (threadIdx.x <= last) out[threadIdx.x] = 1;  // global_overrun: out-of-bounds
}
CASE(global_overrun) { fill<<<1, 128>>>(unset(100), bug ? 100 : 99); }

__global__ void read_at(const int *in, long index, int *out) {
  // Each of these cases is found at the next line.
  *out = in[index];  // global_underrun: out-of-bounds, last_byte: out-of-bounds, other_allocation: out-of-bounds, host_pointer: invalid-address, null_pointer: invalid-address, freed: use-after-free, freed_and_reused: use-after-free, freed_in_stream: use-after-free, freed_in_graph: use-after-free, unset_global: unset-read, unset_after_copy: unset-read, unset_pitch: unset-read
}
CASE(global_underrun) { read_at<<<1, 1>>>(filled(8), bug ? -1 : 0, unset(1)); }
CASE(last_byte) { read_at<<<1, 1>>>((int *)filled<char>(bug ? 15 : 16), 3, unset(1)); }
CASE(other_allocation) {
  int *first = filled(256), *second = filled(256);
  read_at<<<1, 1>>>(first, bug ? second - first + 5 : 5, unset(1));
}
CASE(host_pointer) {
  int *host = (int *)calloc(4, sizeof(int));
  if (!bug) cudaHostRegister(host, 4 * sizeof(int), cudaHostRegisterMapped);
  read_at<<<1, 1>>>(host, 1, unset(1));
}
CASE(null_pointer) { read_at<<<1, 1>>>(bug ? nullptr : filled(4), 1, unset(1)); }
CASE(freed) {
  int *in = filled(64), *out = unset(1);
  if (bug) cudaFree(in);
  read_at<<<1, 1>>>(in, 1, out);
  if (!bug) cudaFree(in);
}
CASE(freed_and_reused) {
  int *out = unset(1), *old = filled(64);
  cudaFree(old);
  int *fresh = filled(64);
  read_at<<<1, 1>>>(bug ? old : fresh, 1, out);
}
CASE(freed_in_stream) {
  int *in, *out = unset(1);
  cudaStream_t stream = new_stream();
  cudaMallocAsync(&in, 256, stream);
  cudaMemsetAsync(in, 0, 256, stream);
  if (bug) cudaFreeAsync(in, stream);
  read_at<<<1, 1, 0, stream>>>(in, 1, out);
  if (!bug) cudaFreeAsync(in, stream);
}
CASE(freed_in_graph) {
  int *in, *out = unset(1);
  cudaStream_t stream = new_stream();
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  cudaMallocAsync(&in, 256, stream);
  cudaMemsetAsync(in, 0, 256, stream);
  if (bug) cudaFreeAsync(in, stream);
  read_at<<<1, 1, 0, stream>>>(in, 1, out);
  if (!bug) cudaFreeAsync(in, stream);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&ready, graph);
  for (int round = 0; round < 2; round++) cudaGraphLaunch(ready, stream);
}
CASE(unset_global) { read_at<<<1, 1>>>(bug ? unset(8) : filled(8), 3, unset(1)); }
CASE(unset_after_copy) {
  int *half = unset(8), *copy = filled(8);
  cudaMemset(half, 0, 4 * sizeof(int));
  cudaMemcpy(copy, half, 8 * sizeof(int), cudaMemcpyDeviceToDevice);
  read_at<<<1, 1>>>(copy, bug ? 4 : 3, unset(1));
}
CASE(unset_pitch) {
  int *rows = unset(64);
  cudaMemset2D(rows, 64, 0, 40, 4);
  read_at<<<1, 1>>>(rows, bug ? 16 + 10 : 16 + 9, unset(1));
}

CASE(unset_download) { download(bug ? unset(8) : filled(8), 8); }  // unset_download: unset-read at host
CASE(copy_overrun) { download(filled(8), bug ? 9 : 8); }           // copy_overrun: out-of-bounds at host
CASE(freed_twice) {                                                // freed_twice: invalid-free at host
  int *pointer = unset(8);
  for (int round = 0; round <= bug; round++) cudaFree(pointer);
}
CASE(leak) {  // leak: leak at host
  int *pointer = unset(1000);
  if (!bug) cudaFree(pointer);
}

struct Table { int *rows[2]; };
__global__ void through_table(const Table *table, long index) {
  table->rows[0][index] = 1;  // loaded_pointer: out-of-bounds
}
CASE(loaded_pointer) {
  Table table{{filled(64), filled(64)}};
  through_table<<<1, 1>>>(filled(1, table), bug ? table.rows[1] - table.rows[0] : 63);
}

__global__ void cast_bytes(const char *in, int offset, int *out) {
  *out = *(const int *)(in + offset);  // misaligned: misaligned
}
CASE(misaligned) { cast_bytes<<<1, 1>>>(filled<char>(64), bug ? 2 : 4, unset(1)); }

__global__ void two_tiles(int shift, int *out) {
  __shared__ int first[32], second[32];
  first[threadIdx.x] = 1, second[threadIdx.x] = 2;
  __syncthreads();
  int value = first[threadIdx.x + shift];  // shared_neighbour: out-of-bounds
  out[threadIdx.x] = value + second[31 - threadIdx.x];
}
CASE(shared_neighbour) { two_tiles<<<1, 32>>>(bug, unset(32)); }

__global__ void dynamic_tile(int *out) {
  extern __shared__ int tile[];
  tile[threadIdx.x] = 1;  // dynamic_shared: out-of-bounds
  __syncthreads();
  out[threadIdx.x] = tile[0];
}
CASE(dynamic_shared) { dynamic_tile<<<1, 20, (bug ? 19 : 20) * sizeof(int)>>>(unset(20)); }

__global__ void private_array(int index, int *out) {
  int values[8];
  for (int i = 0; i < 8; i++) values[i] = out[i];
  out[0] = values[index];  // local_overrun: out-of-bounds
}
CASE(local_overrun) { private_array<<<1, 1>>>(bug ? 8 : 7, filled(8)); }

__global__ void private_pair(int index, int *out) {
  int first[8], second[8];
  for (int i = 0; i < 8; i++) first[i] = out[i], second[i] = -out[i];
  int one = first[index], other = second[index];  // local_neighbour: out-of-bounds
  out[0] = one * other;
}
CASE(local_neighbour) { private_pair<<<1, 1>>>(bug ? 8 : 7, filled(8)); }

__constant__ int weights[4] = {1, 2, 3, 4}, biases[4] = {5, 6, 7, 8};
__global__ void weigh(int index, int *out) {
  int weight = weights[index];  // constant_overrun: out-of-bounds
  *out = weight + biases[index & 3];
}
CASE(constant_overrun) { weigh<<<1, 1>>>(bug ? 4 : 3, unset(1)); }

__device__ int counts[4], totals[4];
__global__ void count_at(int index) {
  atomicAdd(&counts[index], 1);  // variable_overrun: out-of-bounds
  totals[0] = 1;
}
CASE(variable_overrun) { count_at<<<1, 1>>>(bug ? 4 : 3); }

__global__ void on_heap(int index, bool early, int *out) {
  volatile int *block = (int *)malloc(5 * sizeof(int));
  block[0] = 1;
  block[index] = 1;  // heap_overrun: out-of-bounds
  if (early) free((void *)block);
  out[threadIdx.x] = block[0];  // heap_freed: use-after-free
  if (!early) free((void *)block);
}
CASE(heap_overrun) { on_heap<<<1, 64>>>(bug ? 5 : 4, false, unset(64)); }
CASE(heap_freed) { on_heap<<<1, 64>>>(4, bug, unset(64)); }

__global__ void half_a_tile(int written, int *out) {
  __shared__ int tile[64];
  if (threadIdx.x < written) tile[threadIdx.x] = 1;
  __syncthreads();
  out[blockIdx.x * 64 + threadIdx.x] = tile[63 - threadIdx.x];  // unset_shared: unset-read
}
CASE(unset_shared) { half_a_tile<<<2, 64>>>(bug ? 32 : 64, unset(128)); }

__global__ void tally(int *total) {
  atomicAdd(total, 1);  // unset_counter: unset-read
}
CASE(unset_counter) { tally<<<2, 32>>>(bug ? unset(1) : filled(1)); }

struct __align__(8) Padded { char tag; int value; };
__global__ void set_fields(Padded *items, bool both) {
  items[threadIdx.x].value = 7;
  if (both) items[threadIdx.x].tag = 1;
}
__global__ void copy_whole(const long long *from, long long *to) { to[threadIdx.x] = from[threadIdx.x]; }
__global__ void use_fields(const long long *items, int *out) {
  long long item = items[threadIdx.x];  // unset_field: other
  out[threadIdx.x] = (char)item * (int)(item >> 32);  // unset_field: unset-use
}
CASE(unset_field) {
  long long *first = unset<long long>(32), *second = unset<long long>(32);
  set_fields<<<1, 32>>>((Padded *)first, !bug);
  copy_whole<<<1, 32>>>(first, second);
  use_fields<<<1, 32>>>(second, unset(32));
}

__global__ void sum_vector(const int4 *in, int count, int *out) {
  int4 v = *in;  // unset_tail: other
  int sum = v.x + v.y + v.z + (count > 3 ? v.w : 0);
  if (sum > 2) atomicAdd(out, 1);  // unset_tail: unset-use
}
CASE(unset_tail) {
  int *in = unset(4);
  cudaMemset(in, 0, 3 * sizeof(int));
  sum_vector<<<1, 1>>>((int4 *)in, bug ? 4 : 3, filled(1));
}

// Pointers that leave their allocation and come back, or that are chosen or passed between threads.
__global__ void from_one(const int *before, const int *end, int *out) { *out = before[1] + end[-1]; }
__global__ void swap_pointers(int *a, int *b, int *out) {
  __shared__ int *chosen[32];
  int *mine = (threadIdx.x & 1 ? a : b) + threadIdx.x;
  chosen[threadIdx.x] = mine - 1000;
  __syncthreads();
  int *theirs = (int *)__shfl_xor_sync(FULL, (long long)mine, 1);
  int *rounded = (int *)((size_t)mine & ~(size_t)15);
  out[threadIdx.x] = *theirs + *rounded + chosen[threadIdx.x ^ 3][1000];
}
__global__ void walk_both(const int *from, const int *end, int *to) {
  while (from != end) *to++ = *from++;
}
CASE(correct_pointers) {
  int *a = filled(128, 1), *b = filled(128, 2), *out = unset(128);
  from_one<<<1, 1>>>(b - 1, a + 128, out);
  EXPECT(fetch(out) == 3);
  swap_pointers<<<1, 32>>>(a, b, out);
  EXPECT(fetch(out) == 4);
  walk_both<<<1, 1>>>(a, a + 127, out);
  EXPECT(fetch(out + 126) == 1);
}
CASE(correct_host_memory) {
  int *managed, *pinned;
  cudaMallocManaged(&managed, 16);
  cudaMallocHost(&pinned, 16);
  managed[2] = 9;
  read_at<<<1, 1>>>(managed, 2, pinned);
  cudaDeviceSynchronize();
  EXPECT(*pinned == 9);
}
