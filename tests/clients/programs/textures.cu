// Prints what arrays, textures and surfaces do. answers/textures.tsv is its output on an H200 with NVIDIA's runtime.
// With an argument it makes one faulty access instead.
#include <cmath>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

using std::string;
using std::to_string;
using std::vector;
using Points = vector<float4>;

#define TRY(...) (printf("%s\t%s\n", #__VA_ARGS__, cudaGetErrorName(__VA_ARGS__)), cudaGetLastError())
#define OK(...) if (int code = (__VA_ARGS__)) printf("line %d: error %d\n", __LINE__, code)

enum Op { Fetch, D1, D2, D3, Layers1, Layers2, Cube, Cubes, Gather, GatherY, Lod, Grad, Offset, Signed, Whole, Query };

__device__ float4 floats(int4 v) { return make_float4(v.x, v.y, v.z, v.w); }

__global__ void sample(Op op, cudaTextureObject_t t, float4* points) {
  float4 p = points[threadIdx.x], r;
  int4 q = {};
  switch (op) {
    case Fetch: r = tex1Dfetch<float4>(t, (int)p.x); break;
    case D1: r = tex1D<float4>(t, p.x); break;
    case D2: r = tex2D<float4>(t, p.x, p.y); break;
    case D3: r = tex3D<float4>(t, p.x, p.y, p.z); break;
    case Layers1: r = tex1DLayered<float4>(t, p.x, (int)p.w); break;
    case Layers2: r = tex2DLayered<float4>(t, p.x, p.y, (int)p.w); break;
    case Cube: r = texCubemap<float4>(t, p.x, p.y, p.z); break;
    case Cubes: r = texCubemapLayered<float4>(t, p.x, p.y, p.z, (int)p.w); break;
    case Gather: r = tex2Dgather<float4>(t, p.x, p.y, 0); break;
    case GatherY: r = tex2Dgather<float4>(t, p.x, p.y, 1); break;
    case Lod: r = tex2DLod<float4>(t, p.x, p.y, 2); break;
    case Grad: r = tex2DGrad<float4>(t, p.x, p.y, make_float2(1, 0), make_float2(0, 1)); break;
    case Signed: r = floats(tex2D<int4>(t, p.x, p.y)); break;
    case Offset:
      asm("tex.2d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%5, %6}], {%7, %8};"
          : "=f"(r.x), "=f"(r.y), "=f"(r.z), "=f"(r.w) : "l"(t), "f"(p.x), "f"(p.y), "r"(1), "r"(-1));
      break;
    case Whole:
      asm("tex.2d.v4.f32.s32 {%0, %1, %2, %3}, [%4, {%5, %6}];"
          : "=f"(r.x), "=f"(r.y), "=f"(r.z), "=f"(r.w) : "l"(t), "r"((int)p.x), "r"((int)p.y));
      break;
    default:
      asm("txq.width.b32 %0, [%3]; txq.height.b32 %1, [%3]; txq.depth.b32 %2, [%3];"
          : "=r"(q.x), "=r"(q.y), "=r"(q.z) : "l"(t));
      r = floats(q);
  }
  points[threadIdx.x] = r;
}

__device__ int sum(int2 v) { return v.x + v.y; }

__global__ void touch(int op, cudaSurfaceObject_t s, int* out) {
  const auto zero = cudaBoundaryModeZero, clamp = cudaBoundaryModeClamp;
  int n = 0;
  if (op == 0) {
    surf2Dwrite(-1, s, 4, 1);
    surf2Dwrite(-2, s, 400, 0, zero);
    surf2Dwrite(-3, s, 400, 9, clamp);
    surf2Dwrite((unsigned char)200, s, 9, 0);
    surf2Dwrite(make_short2(5, 6), s, 0, 2);
    for (int x : {-4, 0, 12, 16})
      for (int y : {-1, 1, 3}) out[n++] = surf2Dread<int>(s, x, y, zero), out[n++] = surf2Dread<int>(s, x, y, clamp);
    int4 v = surf2Dread<int4>(s, 0, 1);
    out[n++] = v.x, out[n++] = v.w, out[n++] = surf2Dread<long long>(s, 8, 1) >> 32;
    out[n++] = surf2Dread<unsigned char>(s, 99, 1, clamp), out[n++] = sum(surf2Dread<int2>(s, 16, 1, clamp));
    asm("suq.width.b32 %0, [%2]; suq.height.b32 %1, [%2];" : "=r"(out[n]), "=r"(out[n + 1]) : "l"(s));
  }
  if (op == 1) surf1Dwrite(-1, s, 8), out[0] = surf1Dread<int>(s, 4), out[1] = surf1Dread<int>(s, 40, clamp);
  if (op == 2) surf3Dwrite(-1, s, 8, 0, 1), out[0] = surf3Dread<int>(s, 4, 1, 1), out[1] = surf3Dread<int>(s, 0, 0, 7, clamp);
  if (op == 3) surf1DLayeredwrite(-1, s, 8, 1), out[0] = surf1DLayeredread<int>(s, 4, 1), out[1] = surf1DLayeredread<int>(s, 4, 5, zero);
  if (op == 4) surf2DLayeredwrite(-1, s, 8, 0, 1), out[0] = surf2DLayeredread<int>(s, 4, 1, 1), out[1] = surf2DLayeredread<int>(s, 4, 1, 5, clamp);
  if (op == 5) surfCubemapwrite(-1, s, 4, 0, 3), out[0] = surfCubemapread<int>(s, 4, 1, 5);
  if (op == 6) out[0] = surf2Dread<int>(s, 16, 0);
  if (op == 7) out[0] = surf2Dread<int>(s, 2, 0);
}

const auto F = cudaChannelFormatKindFloat, S = cudaChannelFormatKindSigned, U = cudaChannelFormatKindUnsigned;
const auto In = cudaMemcpyHostToDevice, Out = cudaMemcpyDeviceToHost, Within = cudaMemcpyDeviceToDevice;

cudaChannelFormatDesc format(int bits, int n, cudaChannelFormatKind kind) {
  return cudaCreateChannelDesc(bits, n > 1 ? bits : 0, n > 2 ? bits : 0, n > 3 ? bits : 0, kind);
}

cudaMemcpy3DParms whole(cudaArray_t array, void* host, cudaMemcpyKind kind) {
  cudaChannelFormatDesc d;
  cudaMemcpy3DParms p = {};
  OK(cudaArrayGetInfo(&d, &p.extent, nullptr, array));
  p.extent.height += !p.extent.height, p.extent.depth += !p.extent.depth, p.kind = kind;
  (kind == In ? p.dstArray : p.srcArray) = array;
  (kind == In ? p.srcPtr : p.dstPtr) = {host, p.extent.width * (d.x + d.y + d.z + d.w) / 8, p.extent.width, p.extent.height};
  return p;
}

cudaResourceDesc filled(cudaChannelFormatDesc d, cudaExtent extent, unsigned flags, void* data) {
  cudaResourceDesc r = {};
  OK(cudaMalloc3DArray(&r.res.array.array, &d, extent, flags));
  auto p = whole(r.res.array.array, data, In);
  OK(cudaMemcpy3D(&p));
  return r;
}

cudaTextureDesc modes(int address, int linear, int normalized, int read = 0) {
  cudaTextureDesc t = {};
  for (auto& mode : t.addressMode) mode = (cudaTextureAddressMode)address;
  t.filterMode = (cudaTextureFilterMode)linear, t.normalizedCoords = normalized, t.readMode = (cudaTextureReadMode)read;
  return t;
}

cudaError_t texture(cudaResourceDesc r, cudaTextureDesc d) {
  cudaTextureObject_t t;
  cudaError_t error = cudaCreateTextureObject(&t, &r, &d, nullptr);
  return error ? error : cudaDestroyTextureObject(t);
}

cudaError_t surface(cudaResourceDesc r) {
  cudaSurfaceObject_t s;
  cudaError_t error = cudaCreateSurfaceObject(&s, &r);
  return error ? error : cudaDestroySurfaceObject(s);
}

cudaError_t array(cudaChannelFormatDesc d, cudaExtent extent, unsigned flags = 0) {
  cudaArray_t a;
  cudaError_t error = cudaMalloc3DArray(&a, &d, extent, flags);
  return error ? error : cudaFreeArray(a);
}

cudaResourceDesc linear(void* p, size_t bytes) {
  cudaResourceDesc r = {cudaResourceTypeLinear};
  r.res.linear = {p, format(32, 1, F), bytes};
  return r;
}

cudaResourceDesc pitched(void* p, size_t width, size_t height, size_t pitch) {
  cudaResourceDesc r = {cudaResourceTypePitch2D};
  r.res.pitch2D = {p, format(32, 1, F), width, height, pitch};
  return r;
}

void* scratch;

void show(string name, Op op, cudaResourceDesc r, cudaTextureDesc d, Points points, int channels = 1) {
  cudaTextureObject_t t;
  printf("%s\t", name.c_str());
  if (cudaError_t error = cudaCreateTextureObject(&t, &r, &d, nullptr)) return (void)puts(cudaGetErrorName(error));
  OK(cudaMemcpy(scratch, points.data(), points.size() * 16, In));
  sample<<<1, points.size()>>>(op, t, (float4*)scratch);
  OK(cudaMemcpy(points.data(), scratch, points.size() * 16, Out));
  for (auto& p : points)
    for (int c = 0; c < channels; c++) printf("%.9g%c", (&p.x)[c], &p == &points.back() && c == channels - 1 ? '\n' : ' ');
  OK(cudaDestroyTextureObject(t));
}

void list(const char* name, vector<int> values) {
  printf("%s\t", name);
  for (int& value : values) printf("%d%c", value, &value == &values.back() ? '\n' : ' ');
}

void contents(const char* name, cudaArray_t array, int count) {
  vector<int> values(count);
  auto p = whole(array, values.data(), Out);
  OK(cudaMemcpy3D(&p));
  list(name, values);
}

// Points from `low` to `high` in each dimension, in layers -1 to 3.
Points scattered(float low, float high, int count = 12) {
  static unsigned seed = 1;
  auto next = [&] { return low + (high - low) * ((seed = seed * 1664525 + 1013904223) >> 16) / 65536; };
  Points points;
  for (int i = 0; i < count; i++) points.push_back({next(), next(), next(), i % 5 - 1.f});
  return points;
}

void textures() {
  float ramp[256];
  for (int i = 0; i < 256; i++) ramp[i] = 1 + i * i % 251;
  auto f32 = format(32, 1, F);
  auto row = filled(f32, {5, 0, 0}, 0, ramp), plane = filled(f32, {5, 3, 0}, cudaArrayTextureGather, ramp);
  auto box = filled(f32, {5, 3, 4}, 0, ramp), cube = filled(f32, {3, 3, 6}, cudaArrayCubemap, ramp);
  auto rows = filled(f32, {5, 0, 3}, cudaArrayLayered, ramp), planes = filled(f32, {5, 3, 3}, cudaArrayLayered, ramp);
  auto cubes = filled(f32, {3, 3, 12}, cudaArrayCubemap | cudaArrayLayered, ramp);
  char* memory;
  OK(cudaMalloc(&memory, sizeof ramp));
  OK(cudaMemcpy(memory, ramp, sizeof ramp, In));
  Points edges;
  for (float x : {-1.f, -.2f, -0.f, .2f, .4f, .6f, .999999f, 1.f, 2.f, 5.f, 1e9f, -1e9f, INFINITY, NAN}) edges.push_back({x});
  for (int normalized : {0, 1})
    for (int filter : {0, 1})
      for (int address : {0, 1, 2, 3}) {
        auto d = modes(address, filter, normalized);
        d.borderColor[0] = 1000;
        string how = " address " + to_string(address) + (filter ? " linear" : " point") + (normalized ? " normalized" : "");
        auto points = normalized ? scattered(-1.25, 2.25, 6) : scattered(-2, 6, 6);
        for (auto p : scattered(0, normalized ? 1 : 3, 6)) points.push_back(p);
        show("edges" + how, D1, row, d, edges);
        show("1d" + how, D1, row, d, points);
        show("2d" + how, D2, plane, d, points);
        show("3d" + how, D3, box, d, points);
        show("pitched" + how, D2, pitched(memory, 5, 3, 32), d, points);
        show("1d layers" + how, Layers1, rows, d, points);
        show("2d layers" + how, Layers2, planes, d, points);
        show("gather" + how, Gather, plane, d, points, 4);
        show("offset" + how, Offset, plane, d, points);
        show("whole" + how, Whole, plane, d, points);
        show("fetch" + how, Fetch, linear(memory, 20), d, {{-1}, {0}, {4}, {5}});
        if (normalized) show("cube" + how, Cube, cube, d, scattered(-1, 1, 24));
      }
  show("cube unnormalized", Cube, cube, modes(1, 0, 0), scattered(-1, 1));
  show("cube ties", Cube, cube, modes(1, 0, 1), {{1, 1, 1}, {1, 1, 0}, {-1, 0, 1}, {0, -1, -1}, {-1, -1, 0}});
  show("cubes", Cubes, cubes, modes(1, 0, 1), scattered(-1, 1));
  show("level", Lod, plane, modes(1, 1, 0), scattered(0, 3));
  show("gradient", Grad, plane, modes(1, 1, 0), scattered(0, 3));
  show("1d of 2d", D1, plane, modes(1, 0, 0), scattered(0, 5));
  show("2d of 1d", D2, row, modes(1, 0, 0), scattered(0, 5));
  show("gather y", GatherY, filled(format(32, 2, F), {5, 3, 0}, cudaArrayTextureGather, ramp), modes(1, 0, 0), scattered(0, 3, 3), 4);
  for (auto r : {row, plane, box, planes, cube, cubes, linear(memory, 20)}) show("query", Query, r, modes(1, 0, 0), {{}}, 3);

  unsigned short bits[64];
  for (int i = 0; i < 64; i++) bits[i] = (0x8080 + i * 0x2f35) & 0xbfff;
  bits[1] = 0x8000;
  Points few = {{.5, .5}, {1.5, .5}, {1.3, .9}, {.7, 1.2}, {-3, 0}};
  for (auto kind : {S, U, F})
    for (int width : {8, 16, 32})
      for (int n : {1, 2, 4}) {
        if (kind == F && width == 8) continue;
        auto r = filled(format(width, n, kind), {2, 2, 0}, 0, bits);
        for (int read : {0, 1})
          for (int filter : {0, 1}) {
            auto d = modes(3, filter, 0, read);
            for (int c = 0; c < 4; c++) d.borderColor[c] = n == 2 ? .3f + c : 0;
            string name = string(1, "suf"[kind]) + to_string(width) + "x" + to_string(n) + " read " + to_string(read);
            show(name + (filter ? " blended" : " point"), kind == F || read ? D2 : Signed, r, d, few, 4);
          }
        OK(cudaFreeArray(r.res.array.array));
      }

  for (auto kind : {S, U}) {
    auto r = filled(format(8, 4, kind), {2, 2, 0}, 0, bits);
    auto d = modes(3, 0, 0, 1);
    for (int c = 0; c < 4; c++) d.borderColor[c] = c * .37f - .41f;
    show("border", D2, r, d, {{-1, 0}}, 4);
    OK(cudaFreeArray(r.res.array.array));
  }
  vector<float> numbers(131072);
  for (int i = 0; i < 131072; i++) numbers[i] = i % 2;
  for (size_t width : {1000, 8191, 8193, 16385, 32769, 65537, 131071}) {
    auto r = filled(f32, {width, 0, 0}, 0, numbers.data());
    auto points = scattered(0, 1, 24);
    for (auto& p : points) p.x /= 3;
    show("width " + to_string(width), D1, r, modes(0, 1, 1), points);
    OK(cudaFreeArray(r.res.array.array));
  }

  auto plain = modes(1, 0, 0);
  TRY(texture(linear(memory + 4, 16), plain));
  TRY(texture(linear(memory, 0), plain));
  TRY(texture(linear(nullptr, 16), plain));
  TRY(texture(linear(memory, 1ull << 40), plain));
  TRY(texture(pitched(memory, 5, 3, 20), plain));
  TRY(texture(pitched(memory, 9, 3, 32), plain));
  TRY(texture(pitched(memory + 32, 5, 3, 32), plain));
  TRY(texture(pitched(memory, 0, 3, 32), plain));
  TRY(texture(cudaResourceDesc{}, plain));
  TRY(texture(cudaResourceDesc{(cudaResourceType)9}, plain));
  TRY(surface(plane));
  TRY(surface(linear(memory, 16)));
  TRY(cudaDestroyTextureObject(0));
  TRY(cudaDestroySurfaceObject(0));
  cudaTextureObject_t t;
  auto r = pitched(memory, 5, 3, 32);
  auto d = modes(2, 1, 1);
  OK(cudaCreateTextureObject(&t, &r, &d, nullptr));
  r = {}, d = {};
  OK(cudaGetTextureObjectResourceDesc(&r, t));
  OK(cudaGetTextureObjectTextureDesc(&d, t));
  list("read back", {r.resType, r.res.pitch2D.desc.x, (int)r.res.pitch2D.pitchInBytes, d.addressMode[1], d.filterMode, d.normalizedCoords, d.readMode});
  OK(cudaDestroyTextureObject(t));
  for (auto r : {row, plane, box, cube, rows, planes, cubes}) OK(cudaFreeArray(r.res.array.array));
  OK(cudaFree(memory));
}

int counting[64];

void surfaces(int op, cudaExtent extent, unsigned flags, int results, int count) {
  auto r = filled(format(32, 1, S), extent, flags | cudaArraySurfaceLoadStore, counting);
  cudaSurfaceObject_t s;
  OK(cudaCreateSurfaceObject(&s, &r));
  touch<<<1, 1>>>(op, s, (int*)scratch);
  if (!results) return (void)puts(cudaGetErrorName(cudaDeviceSynchronize()));
  vector<int> out(results);
  OK(cudaMemcpy(out.data(), scratch, results * 4, Out));
  list("surface reads", out);
  contents("surface writes", r.res.array.array, count);
  OK(cudaDestroySurfaceObject(s));
  OK(cudaFreeArray(r.res.array.array));
}

void arrays() {
  auto i32 = format(32, 1, S);
  TRY(array(i32, {0, 0, 0}));
  TRY(array(i32, {4, 0, 4}));
  TRY(array(i32, {4, 4, 0}, cudaArrayLayered));
  TRY(array(i32, {4, 5, 6}, cudaArrayCubemap));
  TRY(array(i32, {4, 4, 12}, cudaArrayCubemap));
  TRY(array(i32, {4, 4, 7}, cudaArrayCubemap | cudaArrayLayered));
  TRY(array(i32, {4, 4, 4}, cudaArrayTextureGather));
  TRY(array(i32, {4, 4, 0}, 1 << 20));
  TRY(array(i32, {131072, 0, 0}));
  TRY(array(i32, {131073, 0, 0}));
  TRY(array(i32, {1, 65537, 0}));
  TRY(array(i32, {1, 1, 16385}));
  TRY(array(i32, {1, 1, 2049}, cudaArrayLayered));
  TRY(array(format(32, 3, F), {4, 0, 0}));
  TRY(array(format(8, 1, F), {4, 0, 0}));
  TRY(array(cudaCreateChannelDesc(8, 16, 0, 0, U), {4, 0, 0}));
  TRY(cudaFreeArray(nullptr));
  cudaArray_t a, b;
  int host[12] = {};
  OK(cudaMallocArray(&a, &i32, 4, 3));
  OK(cudaMallocArray(&b, &i32, 4, 3));
  TRY(cudaMemcpyToArray(a, 0, 0, counting, 48, In));
  TRY(cudaMemcpyToArray(a, 12, 0, counting + 20, 28, In));
  TRY(cudaMemcpy2DToArray(b, 0, 0, counting, 20, 16, 3, cudaMemcpyDefault));
  TRY(cudaMemcpy2DArrayToArray(b, 4, 1, a, 8, 0, 8, 2, Within));
  TRY(cudaMemcpy2DToArrayAsync(b, 0, 2, counting + 40, 4, 4, 1, In, 0));
  contents("a", a, 12), contents("b", b, 12);
  TRY(cudaMemcpyFromArray(host, a, 8, 1, 16, Out));
  TRY(cudaMemcpy2DFromArray(host + 4, 12, b, 4, 1, 8, 2, Out));
  list("host", {host, host + 12});
  TRY(cudaMemcpyArrayToArray(b, 4, 0, a, 8, 1, 20, Within));
  cudaMemcpy3DParms p = {};
  p.srcArray = a, p.dstArray = b, p.srcPos = {1, 0, 0}, p.dstPos = {2, 2, 0}, p.extent = {2, 1, 1}, p.kind = Within;
  TRY(cudaMemcpy3D(&p));
  contents("b", b, 12);
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaMemcpy3DParms kept;
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddMemcpyNode(&node, graph, nullptr, 0, &p));
  OK(cudaGraphMemcpyNodeGetParams(node, &kept));
  list("copy node", {kept.srcArray == a, kept.dstArray == b, (int)kept.dstPos.x, (int)kept.extent.width, kept.kind});
  OK(cudaGraphDestroy(graph));
  TRY((p.extent.depth = 2, cudaMemcpy3D(&p)));
  TRY((p.extent.depth = 1, p.srcPtr.ptr = host, cudaMemcpy3D(&p)));
  TRY(cudaMemcpyToArray(a, 4, 0, counting, 48, In));
  TRY(cudaMemcpyToArray(a, 0, 0, counting, 16, Out));
  TRY(cudaMemcpy2DToArray(a, 4, 0, counting, 16, 16, 1, In));
  TRY(cudaMemcpy2DToArray(a, 0, 1, counting, 16, 16, 3, In));
  TRY(cudaMemcpy2DToArray(a, 0, 0, counting, 8, 16, 2, In));
  TRY(cudaMemcpy2DToArray(a, 1, 0, counting, 16, 4, 1, In));
  TRY(cudaMemcpy2DToArray(a, 0, 0, counting, 16, 3, 1, In));
  TRY(cudaMemcpy2DToArray(nullptr, 0, 0, counting, 16, 4, 1, In));
  TRY(cudaMemcpy2DFromArray(host, 16, a, 0, 0, 16, 1, In));
  OK(cudaFreeArray(a));
  OK(cudaFreeArray(b));
}

void read_through(cudaTextureObject_t t) {
  sample<<<1, 1>>>(Fetch, t, (float4*)scratch);
  puts(cudaGetErrorName(cudaDeviceSynchronize()));
}

int main(int argc, char** argv) {
  for (int i = 0; i < 64; i++) counting[i] = 100 + i;
  OK(cudaMalloc(&scratch, 4096));
  if (argc > 1) {
    if (!strcmp(argv[1], "outside")) surfaces(6, {4, 3, 0}, 0, 0, 0);
    if (!strcmp(argv[1], "misaligned")) surfaces(7, {4, 3, 0}, 0, 0, 0);
    if (!strcmp(argv[1], "forged")) read_through(12344);
    if (!strcmp(argv[1], "destroyed")) {
      cudaTextureObject_t t;
      auto r = linear(scratch, 16);
      auto d = modes(1, 0, 0);
      OK(cudaCreateTextureObject(&t, &r, &d, nullptr));
      OK(cudaDestroyTextureObject(t));
      read_through(t);
    }
    return 0;
  }
  arrays();
  textures();
  surfaces(0, {4, 3, 0}, 0, 31, 12);
  surfaces(1, {4, 0, 0}, 0, 2, 4);
  surfaces(2, {4, 2, 2}, 0, 2, 16);
  surfaces(3, {4, 0, 2}, cudaArrayLayered, 2, 8);
  surfaces(4, {4, 2, 2}, cudaArrayLayered, 2, 16);
  surfaces(5, {2, 2, 6}, cudaArrayCubemap, 1, 24);
  OK(cudaFree(scratch));
}
