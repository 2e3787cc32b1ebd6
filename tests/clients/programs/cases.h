// Lets one program hold many cases, since compiling is slow. Its argument names the case to run.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

struct Case {
  const char* name;
  void (*run)();
  const Case* next;
  static inline const Case* first;
  Case(const char* name, void (*run)()) : name(name), run(run), next(first) { first = this; }
};

#define CASE(name)                              \
  static void case_##name();                    \
  static Case listed_##name(#name, case_##name); \
  static void case_##name()

#define EXPECT(condition)                                             \
  do {                                                                \
    if (!(condition)) {                                               \
      printf("%s:%d: expected %s\n", __FILE__, __LINE__, #condition); \
      exit(1);                                                        \
    }                                                                 \
  } while (0)

// For a call of either API.
#define OK(...)                                                                      \
  do {                                                                               \
    if (int code = (__VA_ARGS__)) {                                                  \
      printf("%s:%d: %s gave error %d\n", __FILE__, __LINE__, #__VA_ARGS__, code); \
      exit(1);                                                                       \
    }                                                                                \
  } while (0)

template <class T> T* upload(const std::vector<T>& host) {
  T* device;
  OK(cudaMalloc(&device, host.size() * sizeof(T)));
  OK(cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice));
  return device;
}

template <class T> T* zeros(size_t count) { return upload(std::vector<T>(count)); }

template <class T> std::vector<T> download(const T* device, size_t count = 1) {
  std::vector<T> host(count);
  OK(cudaGetLastError());
  OK(cudaMemcpy(host.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost));
  return host;
}

int main(int argc, char** argv) {
  for (const Case* c = Case::first; c; c = c->next) {
    if (argc < 2) {
      puts(c->name);
    } else if (!strcmp(c->name, argv[1])) {
      c->run();
      puts("passed");
      return 0;
    }
  }
  return argc < 2 ? 0 : 2;
}
