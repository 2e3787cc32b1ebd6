// Follows scripts that make and launch graphs with memory, and prints the graph memory attributes as it goes.
//
// Its argument is a file with a script on each line. Graphs and allocations are numbered from 0 as they appear.
//   [ ... ]   Capture and instantiate a graph; `]a` frees on launch     +64 +1k +1b   Allocate MiB, KiB or bytes
//   |         Begin another branch of it                                -0            Free allocation 0
//   l0.1      Launch graph 0 in stream 1, and wait; `L` does not wait   U0.1          Upload it
//   B1        Block stream 1      S   Unblock every stream, and wait    T             Trim
//   F0        cudaFree            A0.1   cudaFreeAsync, and wait        X0            Destroy graph 0
//   H0 H1     Reset the high mark of used, or of reserved memory
// Each line is printed again, with `=USED/HIGH,RESERVED/HIGH` in MiB after the steps that can change those.
#include <cstdio>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

__global__ void gate(volatile int* open) {
  while (!*open) {}
}

static volatile int* open_gate;
static cudaStream_t streams[4], branches[4];
static cudaEvent_t event;

static int reset_high(int which) {
  size_t zero = 0;
  return cudaDeviceSetGraphMemAttribute(0, which ? cudaGraphMemAttrReservedMemHigh : cudaGraphMemAttrUsedMemHigh, &zero);
}

static int unblock() {
  *open_gate = 1;
  return cudaDeviceSynchronize();
}

struct Script {
  std::vector<void*> memory;
  std::vector<cudaGraph_t> graphs;
  std::vector<cudaGraphExec_t> executables;
  int branch = 0;

  int end_capture(bool frees_on_launch) {
    for (; branch; branch--) cudaEventRecord(event, branches[branch]), cudaStreamWaitEvent(branches[0], event);
    return cudaStreamEndCapture(branches[0], &graphs.emplace_back()) ?:
           cudaGraphInstantiate(&executables.emplace_back(), graphs.back(), frees_on_launch);
  }

  int destroy(int i) {
    int code = graphs[i] ? cudaGraphExecDestroy(executables[i]) ?: cudaGraphDestroy(graphs[i]) : 0;
    graphs[i] = nullptr;
    return code;
  }

  int step(const std::string& word) {
    int i = 0, j = 0, unit = word.back() == 'b' ? 0 : word.back() == 'k' ? 10 : 20;
    sscanf(word.c_str() + 1, "%d.%d", &i, &j);
    switch (word[0]) {
      case '[': return cudaStreamBeginCapture(branches[0], cudaStreamCaptureModeRelaxed) ?: cudaEventRecord(event, branches[0]);
      case '|': return cudaStreamWaitEvent(branches[++branch], event);
      case '+': return cudaMallocAsync(&memory.emplace_back(), size_t(i) << unit, branches[branch]);
      case '-': return cudaFreeAsync(memory[i], branches[branch]);
      case ']': return end_capture(word == "]a");
      case 'L': return cudaGraphLaunch(executables[i], streams[j]);
      case 'l': return cudaGraphLaunch(executables[i], streams[j]) ?: cudaStreamSynchronize(streams[j]);
      case 'U': return cudaGraphUpload(executables[i], streams[j]) ?: cudaStreamSynchronize(streams[j]);
      case 'B': return *open_gate = 0, gate<<<1, 1, 0, streams[i]>>>(open_gate), 0;
      case 'S': return unblock();
      case 'T': return cudaDeviceGraphMemTrim(0);
      case 'F': return cudaFree(memory[i]);
      case 'A': return cudaFreeAsync(memory[i], streams[j]) ?: cudaStreamSynchronize(streams[j]);
      case 'X': return destroy(i);
      case 'H': return reset_high(i);
      default: return -1;
    }
  }

  // Each script frees what it leaves allocated, so this brings every figure back to 0.
  ~Script() {
    unblock();
    for (size_t i = 0; i < graphs.size(); i++) destroy(i);
    cudaDeviceGraphMemTrim(0), reset_high(0), reset_high(1);
  }
};

int main(int, char** argv) {
  cudaMallocHost((int**)&open_gate, 4);
  cudaEventCreate(&event);
  for (int i = 0; i < 4; i++) cudaStreamCreateWithFlags(streams + i, 1), cudaStreamCreateWithFlags(branches + i, 1);
  std::ifstream file(argv[1]);
  for (std::string line, word; getline(file, line); puts(""), fflush(stdout)) {
    Script script;
    const char* gap = "";
    for (std::istringstream words(line); words >> word; gap = " ") {
      word = word.substr(0, word.find_first_of("!="));
      printf("%s%s", gap, word.c_str());
      if (int code = script.step(word)) printf("!%d", code);
      for (int attribute = 0; attribute < 4 && !strchr("[|+-]B", word[0]); attribute++) {
        size_t bytes = 1;
        cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttributeType(attribute), &bytes);
        printf("%c%g", "=/,/"[attribute], bytes / 1048576.0);
      }
    }
  }
}
