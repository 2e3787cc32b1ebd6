// Textbook kernels as people first write them, whose accesses and loops do not suit vectors. The first argument is the output.
KERNEL naive_matmul(GLOBAL float* out, GLOBAL const float* a, GLOBAL const float* b, int n) {
  int x = GX, y = GY;
  if (x >= n || y >= n) return;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += a[y * n + k] * b[k * n + x];
  out[y * n + x] = sum;
}
KERNEL tiled_matmul(GLOBAL float* out, GLOBAL const float* a, GLOBAL const float* b, int n) {
  SHARED float ta[64][17];
  SHARED float tb[16][64];
  float sum[4][4] = {{0}};
  for (int t = 0; t < n; t += 16) {
    for (int i = 0; i < 4; i++) {
      ta[TY + 16 * i][TX] = a[(BY * 64 + TY + 16 * i) * n + t + TX];
      tb[TY][TX + 16 * i] = b[(t + TY) * n + BX * 64 + TX + 16 * i];
    }
    SYNC;
    for (int k = 0; k < 16; k++)
      for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) sum[i][j] += ta[TY * 4 + i][k] * tb[k][TX * 4 + j];
    SYNC;
  }
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < 4; j++) out[(BY * 64 + TY * 4 + i) * n + BX * 64 + TX * 4 + j] = sum[i][j];
}
KERNEL row_per_thread(GLOBAL float* out, GLOBAL const float* a, GLOBAL const float* x, int n) {
  float sum = 0;
  for (int k = 0; k < n; k++) sum += a[GX * n + k] * x[k];
  out[GX] = sum;
}
KERNEL naive_transpose(GLOBAL float* out, GLOBAL const float* a, int n) {
  int x = GX, y = GY;
  if (x < n && y < n) out[x * n + y] = a[y * n + x];
}
typedef struct { float x, y, z, vx, vy, vz, mass; } Body;
KERNEL structs(GLOBAL Body* out, GLOBAL const Body* in, int n) {
  int i = GX;
  if (i >= n) return;
  Body b = in[i];
  b.vz -= 0.1f / (1.0f + b.mass);
  b.x += 0.1f * b.vx; b.y += 0.1f * b.vy; b.z += 0.1f * b.vz;
  out[i] = b;
}
KERNEL flat_index(GLOBAL float* out, GLOBAL const float* a, GLOBAL const float* bias, int width, int n) {
  int i = GX;
  if (i >= n) return;
  int row = i / width, column = i % width;
  out[row * width + column] = fmaxf(a[row * width + column] + bias[column], 0.0f) * bias[row % width];
}
KERNEL permute(GLOBAL float* out, GLOBAL const float* a, GLOBAL const int* from, int n) {
  int i = GX;
  if (i < n) out[i] = a[from[i]];
}
KERNEL global_histogram(GLOBAL uint* out, GLOBAL const uint* a, int n) {
  for (int i = GX; i < n; i += STRIDE) ADD(&out[a[i] >> 16], 1u);
}
KERNEL bfs_step(GLOBAL int* out, GLOBAL const int* rows, GLOBAL const int* cols, GLOBAL const int* level, int n) {
  int v = GX;
  if (v >= n || level[v] != 1) return;
  for (int e = rows[v]; e < rows[v + 1]; e++)
    if (level[cols[e]] == 0) out[cols[e]] = 2;
}
KERNEL kmeans(GLOBAL int* out, GLOBAL const int* points, GLOBAL const int* centres, int count, int dims) {
  int best = 0, least = 0x7fffffff;
  for (int c = 0; c < count; c++) {
    int distance = 0;
    for (int d = 0; d < dims; d++) {
      int gap = points[GX * dims + d] - centres[c * dims + d];
      distance += gap * gap;
    }
    if (distance < least) { least = distance; best = c; }
  }
  out[GX] = best;
}
KERNEL collatz(GLOBAL int* out) {
  ulong v = GX + 1;
  int steps = 0;
  for (; v != 1; steps++) v = v & 1 ? 3 * v + 1 : v >> 1;
  out[GX] = steps;
}
KERNEL shortest_paths(GLOBAL int* out, GLOBAL const int* d, int n, int k) {
  int x = GX, y = GY, through = d[y * n + k] + d[k * n + x];
  if (through < d[y * n + x]) out[y * n + x] = through;
}
KERNEL dot_product(GLOBAL float* out, GLOBAL const float* a, GLOBAL const float* b, int n) {
  SHARED float part[256];
  float sum = 0;
  for (int i = GX; i < n; i += STRIDE) sum += a[i] * b[i];
  part[TX] = sum;
  SYNC;
  for (int d = 1; d < 256; d *= 2) {
    if (TX % (2 * d) == 0) part[TX] += part[TX + d];
    SYNC;
  }
  if (TX == 0) out[BX] = part[0];
}
KERNEL tree_scan(GLOBAL int* out, GLOBAL const int* a) {
  SHARED int s[512];
  s[2 * TX] = a[2 * GX]; s[2 * TX + 1] = a[2 * GX + 1];
  int step = 1;
  for (int d = 256; d > 0; d >>= 1, step *= 2) {
    SYNC;
    if (TX < d) s[step * (2 * TX + 2) - 1] += s[step * (2 * TX + 1) - 1];
  }
  if (TX == 0) s[511] = 0;
  for (int d = 1; d < 512; d *= 2) {
    step >>= 1;
    SYNC;
    if (TX < d) {
      int left = step * (2 * TX + 1) - 1, right = left + step, t = s[left];
      s[left] = s[right]; s[right] += t;
    }
  }
  SYNC;
  out[2 * GX] = s[2 * TX]; out[2 * GX + 1] = s[2 * TX + 1];
}
KERNEL fft_pass(GLOBAL float2* out, GLOBAL const float2* in, int span, int middle) {
  int i = GX, k = i & (span - 1), j = ((i - k) << 1) + k;
  float angle = -3.14159265f * k / span, c = cosf(angle), s = sinf(angle);
  float2 a = in[i], b = in[i + middle];
  float re = b.x * c - b.y * s, im = b.x * s + b.y * c;
  out[j] = FLOAT2(a.x + re, a.y + im);
  out[j + span] = FLOAT2(a.x - re, a.y - im);
}
KERNEL monte_carlo(GLOBAL float* out, int steps) {
  uint state = GX * 747796405u + 1;
  float sum = 0;
  for (int i = 0; i < steps; i++) {
    state = state * 1664525u + 1013904223u;
    float u = ((state >> 8) + 1) / 16777217.0f;
    state = state * 1664525u + 1013904223u;
    sum += fmaxf(expf(0.2f * sqrtf(-2.0f * logf(u)) * cosf(6.2831853f * (state >> 8) / 16777216.0f)) - 1.0f, 0.0f);
  }
  out[GX] = sum;
}
KERNEL gelu(GLOBAL float* out, GLOBAL const float* a, int n) {
  int i = GX;
  if (i >= n) return;
  float x = 6.0f * a[i] - 3.0f;
  out[i] = 0.5f * x * (1.0f + tanhf(0.79788456f * (x + 0.044715f * x * x * x)));
}
KERNEL checksum(GLOBAL uint* out, GLOBAL const uchar* bytes, GLOBAL const uint* table, int length) {
  SHARED uint near[256];
  near[TX] = table[TX];
  SYNC;
  uint crc = ~0u;
  for (int i = 0; i < length; i++) crc = near[(crc ^ bytes[GX * length + i]) & 255] ^ (crc >> 8);
  out[GX] = ~crc;
}
KERNEL max_pool(GLOBAL float* out, GLOBAL const float* a, int width, int height, int size, int n) {
  int i = GX;
  if (i >= n) return;
  int x = i % width, y = i / width % height, plane = i / width / height;
  float most = -1e30f;
  for (int dy = 0; dy < size; dy++)
    for (int dx = 0; dx < size; dx++)
      most = fmaxf(most, a[((plane * height + y) * size + dy) * width * size + x * size + dx]);
  out[i] = most;
}
KERNEL heat_3d(GLOBAL float* out, GLOBAL const float* a, int n) {
  int x = GX, y = GY;
  if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1) return;
  for (int z = 1; z < n - 1; z++) {
    size_t i = ((size_t)z * n + y) * n + x;
    out[i] = 0.4f * a[i] + 0.1f * (a[i - 1] + a[i + 1] + a[i - n] + a[i + n] + a[i - n * n] + a[i + n * n]);
  }
}
KERNEL edges(GLOBAL uchar* out, GLOBAL const uchar* image, int n) {
  int x = GX, y = GY, across = 0, down = 0;
  for (int j = -1; j <= 1; j++)
    for (int i = -1; i <= 1; i++) {
      int v = image[min(max(y + j, 0), n - 1) * n + min(max(x + i, 0), n - 1)];
      across += v * i * (2 - j * j);
      down += v * j * (2 - i * i);
    }
  out[y * n + x] = min((int)abs(across) + (int)abs(down), 255);
}
KERNEL find_text(GLOBAL int* out, GLOBAL const uchar* text, GLOBAL const uchar* word, int length, int n) {
  int i = GX, j = 0;
  if (i + length > n) return;
  while (j < length && text[i + j] == word[j]) j++;
  out[i] = j;
}
KERNEL insertion_sort(GLOBAL uint* out, GLOBAL const uint* a, int count) {
  uint v[32];
  for (int i = 0; i < count; i++) {
    uint key = a[GX * count + i];
    int j = i;
    for (; j > 0 && v[j - 1] > key; j--) v[j] = v[j - 1];
    v[j] = key;
  }
  for (int i = 0; i < count; i++) out[GX * count + i] = v[i];
}
KERNEL turn_image(GLOBAL float* out, GLOBAL const float* image, int n) {
  float u = 0.75f * (GX - n / 2) - 0.5f * (GY - n / 2) + n / 2, v = 0.5f * (GX - n / 2) + 0.75f * (GY - n / 2) + n / 2;
  int x = floorf(u), y = floorf(v);
  if (x < 0 || y < 0 || x >= n - 1 || y >= n - 1) return;
  float s = u - x, t = v - y;
  GLOBAL const float* p = image + y * n + x;
  out[GY * n + GX] = (1 - t) * ((1 - s) * p[0] + s * p[1]) + t * ((1 - s) * p[n] + s * p[n + 1]);
}
KERNEL neighbours(GLOBAL float* out, GLOBAL const float4* place, GLOBAL const int* list, int count, int n) {
  float4 p = place[GX];
  float force = 0;
  for (int k = 0; k < count; k++) {
    float4 q = place[list[k * n + GX]];
    float dx = p.x - q.x, dy = p.y - q.y, dz = p.z - q.z, r = 1.0f / (dx * dx + dy * dy + dz * dz + 0.5f), r3 = r * r * r;
    force += dx * r * r3 * (r3 - 0.5f);
  }
  out[GX] = force;
}
KERNEL power_mod(GLOBAL uint* out, GLOBAL const uint* a, int modulus) {
  ulong base = a[GX] % modulus, result = 1;
  for (uint e = GX & 0xffff; e; e >>= 1) {
    if (e & 1) result = result * base % modulus;
    base = base * base % modulus;
  }
  out[GX] = result;
}
