// A kernel stores through a mapping that only allows reads.
#include <cuda.h>
#include <cstdio>
__global__ void store(int* p) { *p = 1; }
int main() {
  cudaFree(nullptr);
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  size_t size;
  cuMemGetAllocationGranularity(&size, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  CUmemGenericAllocationHandle memory;
  CUdeviceptr address;
  cuMemCreate(&memory, size, &properties, 0);
  cuMemAddressReserve(&address, size, 0, 0, 0);
  cuMemMap(address, size, 0, memory, 0);
  CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READ};
  printf("%d\n", cuMemSetAccess(address, size, &access, 1));
  store<<<1, 1>>>((int*)address);
  printf("%d\n", cudaDeviceSynchronize());
}
