// Races between streams, copies and the branches of graphs. See check.h.
#include "check.h"

__global__ void produce(int *data) {
  // Each of these cases has one side at the next line.
  data[threadIdx.x] = threadIdx.x;  // two_streams: other, event_too_early: other, legacy_stream: other, graph_branches: other, captured_fork: other, copy_out: stream-race, copy_in: stream-race, memset_stream: stream-race, freed_elsewhere: use-after-free, allocated_elsewhere: stream-race
}
__global__ void consume(const int *data, int *out) {
  out[threadIdx.x] = data[threadIdx.x];  // two_streams: stream-race, event_too_early: stream-race, legacy_stream: stream-race, graph_branches: stream-race, captured_fork: stream-race
}

static cudaEvent_t record(cudaStream_t stream) {
  cudaEvent_t event;
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  cudaEventRecord(event, stream);
  return event;
}

CASE(two_streams) {
  int *data = filled(64), *out = unset(64);
  cudaStream_t first = new_stream(), second = new_stream();
  produce<<<1, 64, 0, first>>>(data);
  if (!bug) cudaStreamWaitEvent(second, record(first));
  consume<<<1, 64, 0, second>>>(data, out);
}
CASE(event_too_early) {
  int *data = filled(64), *out = unset(64);
  cudaStream_t first = new_stream(), second = new_stream();
  cudaEvent_t early = record(first);
  produce<<<1, 64, 0, first>>>(data);
  cudaEventSynchronize(bug ? early : record(first));
  consume<<<1, 64, 0, second>>>(data, out);
}
CASE(legacy_stream) {
  int *data = filled(64), *out = unset(64);
  cudaStream_t stream = new_stream(bug ? cudaStreamNonBlocking : cudaStreamDefault);
  produce<<<1, 64>>>(data);
  consume<<<1, 64, 0, stream>>>(data, out);
  cudaStreamDestroy(stream);
  produce<<<1, 64>>>(data);
}
CASE(copy_out) {
  int *data = filled(64), host[64];
  cudaStream_t stream = new_stream();
  produce<<<1, 64, 0, stream>>>(data);
  if (!bug) cudaStreamSynchronize(stream);
  cudaMemcpy(host, data, sizeof host, cudaMemcpyDeviceToHost);
}
CASE(copy_in) {
  int *data = unset(64), *host;
  cudaMallocHost(&host, 256);
  memset(host, 0, 256);
  cudaStream_t first = new_stream(), second = new_stream();
  cudaMemcpyAsync(data, host, 256, cudaMemcpyHostToDevice, first);
  if (!bug) while (cudaStreamQuery(first) != cudaSuccess) {}
  cudaGetLastError();
  produce<<<1, 64, 0, second>>>(data);
}
CASE(memset_stream) {
  int *data = unset(64);
  cudaStream_t stream = new_stream();
  cudaMemsetAsync(data, 0, 256, bug ? 0 : stream);
  produce<<<1, 64, 0, stream>>>(data);
}
CASE(two_copies) {  // two_copies: stream-race at host
  int *a = filled(4096), *b = filled(4096), *c = unset(4096);
  cudaStream_t first = new_stream(), second = new_stream();
  cudaMemcpyAsync(b, a, 16384, cudaMemcpyDeviceToDevice, first);
  cudaMemcpyAsync(c, b, 16384, cudaMemcpyDeviceToDevice, bug ? second : first);
}
CASE(freed_elsewhere) {
  int *data;
  cudaStream_t first = new_stream(), second = new_stream();
  cudaMallocAsync(&data, 256, first);
  cudaStreamSynchronize(first);
  produce<<<1, 64, 0, second>>>(data);
  if (!bug) cudaStreamWaitEvent(first, record(second));
  cudaFreeAsync(data, first);
}
CASE(allocated_elsewhere) {
  int *data;
  cudaStream_t first = new_stream(), second = new_stream();
  cudaMallocAsync(&data, 256, first);
  if (!bug) cudaStreamWaitEvent(second, record(first));
  produce<<<1, 64, 0, second>>>(data);
}

static void run_twice(cudaGraph_t graph, cudaStream_t stream) {
  cudaGraphExec_t ready;
  EXPECT(cudaGraphInstantiate(&ready, graph) == cudaSuccess);
  for (int round = 0; round < 2; round++) cudaGraphLaunch(ready, stream);
}
CASE(graph_branches) {
  int *data = filled(64), *out = unset(64);
  void *arguments[] = {&data, &out};
  cudaGraph_t graph;
  cudaGraphNode_t producer, consumer;
  cudaGraphCreate(&graph, 0);
  cudaKernelNodeParams node = {(void *)produce, 1, 64, 0, arguments};
  cudaGraphAddKernelNode(&producer, graph, nullptr, 0, &node);
  node.func = (void *)consume;
  cudaGraphAddKernelNode(&consumer, graph, &producer, bug ? 0 : 1, &node);
  run_twice(graph, new_stream());
}
CASE(captured_fork) {
  int *data = filled(64), *out = unset(64);
  cudaStream_t trunk = new_stream(), branch = new_stream();
  cudaGraph_t graph;
  cudaStreamBeginCapture(trunk, cudaStreamCaptureModeGlobal);
  cudaStreamWaitEvent(branch, record(trunk));
  produce<<<1, 64, 0, branch>>>(data);
  if (!bug) cudaStreamWaitEvent(trunk, record(branch));
  consume<<<1, 64, 0, trunk>>>(data, out);
  cudaStreamWaitEvent(trunk, record(branch));
  cudaStreamEndCapture(trunk, &graph);
  run_twice(graph, trunk);
  produce<<<1, 64, 0, trunk>>>(out);
}

CASE(correct_chunks) {
  int *in = unset(8 * 50), *out = unset(8 * 50), *host;
  cudaMallocHost(&host, 8 * 200);
  memset(host, 1, 8 * 200);
  for (int at = 0; at < 8 * 50; at += 50) {
    cudaStream_t stream = new_stream();
    cudaMemcpyAsync(in + at, host + at, 200, cudaMemcpyHostToDevice, stream);
    consume<<<1, 50, 0, stream>>>(in + at, out + at);
    cudaMemcpyAsync(host + at, out + at, 200, cudaMemcpyDeviceToHost, stream);
    cudaStreamDestroy(stream);
  }
  EXPECT(fetch(out + 399) == 0x01010101);
}

__global__ void add_one(int *total) { atomicAdd(total, 1); }
CASE(correct_shared_counter) {
  int *total = filled(1);
  for (int round = 0; round < 4; round++) add_one<<<2, 32, 0, new_stream()>>>(total);
  EXPECT(fetch(total) == 256);
}

__global__ void signal(int *flag) {
  __threadfence();
  atomicExch(flag, 1);
}
__global__ void await(int *flag) {
  while (atomicAdd(flag, 0) == 0) {}
  __threadfence();
}
CASE(correct_flag_between_streams) {
  int *data = unset(64), *out = unset(64), *flag = filled(1);
  cudaStream_t first = new_stream(), second = new_stream();
  produce<<<1, 64, 0, first>>>(data);
  signal<<<1, 1, 0, first>>>(flag);
  await<<<1, 1, 0, second>>>(flag);
  consume<<<1, 64, 0, second>>>(data, out);
  EXPECT(fetch(out + 63) == 63);
}
