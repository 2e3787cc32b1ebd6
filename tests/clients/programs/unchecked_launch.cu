// A launch that cannot run, and a host that does not look.
__global__ void nothing() {}

int main() {
  nothing<<<1, 2000>>>();
  cudaDeviceSynchronize();
}
