// mandelbrot.ptx comes from: nvcc -arch=compute_75 -ptx mandelbrot.cu

// The colour of the point c: a hue from how long its orbit takes to escape, lit as a relief whose slope
// is the direction of z / (dz/dc).
__device__ float3 shade(float cx, float cy, float pixel) {
  const int limit = 500;
  float x = 0, y = 0, dx = 0, dy = 0;
  int steps = 0;
  for (; steps < limit && x * x + y * y < 1e4f; steps++) {
    float next_dx = 2 * (x * dx - y * dy) + pixel;
    dy = 2 * (x * dy + y * dx);
    dx = next_dx;
    float next_x = x * x - y * y + cx;
    y = 2 * x * y + cy;
    x = next_x;
  }
  if (steps == limit) return make_float3(0.01f, 0.01f, 0.03f);

  float radius = sqrtf(x * x + y * y), slope = sqrtf(dx * dx + dy * dy) + 1e-20f;
  float pixels_away = radius * __logf(radius) / slope;
  float facing = ((x * dx + y * dy) + (y * dx - x * dy)) * 0.707f / (radius * slope);
  float light = (0.78f + 0.3f * facing) * (0.15f + 0.85f * __saturatef(sqrtf(pixels_away * 2)));
  float hue = 3.2f * __logf(steps + 1 - __log2f(__logf(radius))) + 3.4f;
  return make_float3(__saturatef(light * (0.5f + 0.5f * __cosf(hue))),
                     __saturatef(light * (0.5f + 0.45f * __cosf(hue + 0.55f))),
                     __saturatef(light * (0.55f + 0.42f * __cosf(hue + 1.25f))));
}

// One thread for each pixel, which is the mean of four samples. `span` is the picture's width in the plane.
__global__ void mandelbrot(uchar3* picture, unsigned width, unsigned height, float cx, float cy, float span) {
  unsigned column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (column >= width || row >= height) return;
  float pixel = span / width, red = 0, green = 0, blue = 0;
#pragma unroll 1
  for (int sample = 0; sample < 4; sample++) {
    float3 colour = shade(cx + (column + 0.5f * (sample % 2) - 0.5f * width) * pixel,
                          cy - (row + 0.5f * (sample / 2) - 0.5f * height) * pixel, pixel);
    red += colour.x, green += colour.y, blue += colour.z;
  }
  picture[row * width + column] = make_uchar3(red * 63.75f, green * 63.75f, blue * 63.75f);
}
