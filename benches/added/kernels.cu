// Kernels unlike the yardstick's, also written as for a GPU. The first argument is the output.
KERNEL bitonic_sort(GLOBAL uint* out, GLOBAL const uint* a) {
  SHARED uint keys[512];
  keys[TX] = a[BX * 512 + TX];
  keys[TX + 256] = a[BX * 512 + TX + 256];
  for (int size = 2; size <= 512; size <<= 1) {
    for (int step = size >> 1; step > 0; step >>= 1) {
      SYNC;
      int at = 2 * TX - (TX & (step - 1));
      uint low = keys[at], high = keys[at + step];
      if ((low > high) == ((at & size) == 0)) {
        keys[at] = high;
        keys[at + step] = low;
      }
    }
  }
  SYNC;
  out[BX * 512 + TX] = keys[TX];
  out[BX * 512 + TX + 256] = keys[TX + 256];
}
KERNEL binary_search(GLOBAL int* out, GLOBAL const float* sorted, GLOBAL const float* wanted, int n) {
  float key = wanted[GX];
  int low = 0, high = n;
  while (low < high) {
    int middle = (low + high) / 2;
    if (sorted[middle] < key) low = middle + 1;
    else high = middle;
  }
  out[GX] = low;
}
KERNEL convolution(GLOBAL float* out, GLOBAL const float* image, GLOBAL const float* weights, int n, int radius) {
  int x = GX, y = GY, side = 2 * radius + 1;
  float sum = 0;
  for (int j = -radius; j <= radius; j++)
    for (int i = -radius; i <= radius; i++)
      if (x + i >= 0 && x + i < n && y + j >= 0 && y + j < n)
        sum += image[(y + j) * n + x + i] * weights[(j + radius) * side + i + radius];
  out[y * n + x] = sum;
}
KERNEL softmax(GLOBAL float* out, GLOBAL const float* a, int n) {
  SHARED float part[128];
  GLOBAL const float* row = a + BX * n;
  float most = -1e30f, sum = 0;
  for (int i = TX; i < n; i += 128) most = fmaxf(most, row[i]);
  part[TX] = most;
  for (int d = 64; d > 0; d >>= 1) {
    SYNC;
    if (TX < d) part[TX] = fmaxf(part[TX], part[TX + d]);
  }
  SYNC;
  most = part[0];
  for (int i = TX; i < n; i += 128) sum += expf(row[i] - most);
  SYNC;
  part[TX] = sum;
  for (int d = 64; d > 0; d >>= 1) {
    SYNC;
    if (TX < d) part[TX] += part[TX + d];
  }
  SYNC;
  for (int i = TX; i < n; i += 128) out[BX * n + i] = expf(row[i] - most) / part[0];
}
KERNEL pendulum_f64(GLOBAL double* out, GLOBAL const double* start, int steps) {
  double angle = start[GX], speed = 0;
  for (int i = 0; i < steps; i++) {
    double square = angle * angle;
    speed -= 0.01 * (angle * (1 - square / 6 * (1 - square * 0.05)) + 0.1 * speed);
    angle += 0.01 * speed;
  }
  out[GX] = angle;
}
KERNEL grey_bytes(GLOBAL uchar* out, GLOBAL const uchar* rgb, int n) {
  int i = GX;
  if (i < n) out[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
}
KERNEL hash(GLOBAL uint* out, GLOBAL const uint* a, int rounds) {
  uint h = a[GX], k = GX;
  for (int i = 0; i < rounds; i++) {
    k = k * 0x9e3779b1u + i;
    h ^= (k << 13) | (k >> 19);
    h = (h ^ (h >> 16)) * 0x7feb352du;
  }
  out[GX] = h;
}
KERNEL particles_float4(GLOBAL float4* out, GLOBAL const float4* place, GLOBAL const float4* speed, int n) {
  int i = GX;
  if (i >= n) return;
  float4 p = place[i], v = speed[i];
  out[i] = FLOAT4(p.x + 0.1f * v.x, p.y + 0.1f * v.y, fmaxf(p.z + 0.1f * v.z - 0.05f * p.w, 0.0f), p.w);
}
KERNEL nearest_centre(GLOBAL int* out, GLOBAL const int* points, GLOBAL const int* centres, int n, int count) {
  int best = 0, least = 0x7fffffff;
  for (int c = 0; c < count; c++) {
    int distance = 0;
    for (int d = 0; d < 8; d++) {
      int gap = points[d * n + GX] - centres[c * 8 + d];
      distance += gap * gap;
    }
    if (distance < least) {
      least = distance;
      best = c;
    }
  }
  out[GX] = best;
}
KERNEL life(GLOBAL uchar* out, GLOBAL const uchar* cells, int n) {
  int x = GX, y = GY, around = 0;
  for (int j = -1; j <= 1; j++)
    for (int i = -1; i <= 1; i++) around += cells[(y + j + n) % n * n + (x + i + n) % n];
  uchar alive = cells[y * n + x];
  out[y * n + x] = around == 3 || (around == 4 && alive);
}
