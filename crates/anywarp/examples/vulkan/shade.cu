// shade.ptx comes from: nvcc -arch=compute_75 -ptx shade.cu

constexpr int TILE = 16;

__device__ int within(int value, int most) { return min(max(value, 0), most); }

// Lights a surface from the upper left. Each block reads its heights, and a border of one, into shared memory.
__global__ void shade(const int* heights, uchar4* pixels, int width, int height) {
  __shared__ int tile[TILE + 2][TILE + 2];
  int left = blockIdx.x * TILE, top = blockIdx.y * TILE;
  for (int i = threadIdx.y * TILE + threadIdx.x; i < (TILE + 2) * (TILE + 2); i += TILE * TILE) {
    int row = i / (TILE + 2), column = i % (TILE + 2);
    tile[row][column] = heights[within(top + row - 1, height - 1) * width + within(left + column - 1, width - 1)];
  }
  __syncthreads();

  int x = threadIdx.x, y = threadIdx.y;
  if (left + x >= width || top + y >= height) return;
  int slope = (tile[y + 1][x + 2] - tile[y + 1][x] + tile[y + 2][x + 1] - tile[y][x + 1]) / 10;
  int glint = within(slope - 45, 255), depth = tile[y + 1][x + 1] / 160;
  pixels[(top + y) * width + left + x] = make_uchar4(
      within(24 + slope / 3 + 2 * glint, 255), within(112 + slope + depth + glint / 2, 255),
      within(168 + slope + depth, 255), 255);
}
