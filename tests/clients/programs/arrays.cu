// The driver's own calls for arrays, and what the CPU device refuses.
#include <cuda.h>

#include "cases.h"

static CUarray row() {
  CUarray array;
  CUDA_ARRAY_DESCRIPTOR shape = {4, 0, CU_AD_FORMAT_SIGNED_INT32, 1};
  OK(cudaFree(nullptr));
  OK(cuArrayCreate(&array, &shape));
  return array;
}

CASE(copies) {
  CUarray a = row(), b = row();
  std::vector<int> host = {1, 2, 3, 4};
  auto device = (CUdeviceptr)zeros<int>(4);
  OK(cuMemcpyHtoA(a, 0, host.data(), 16));
  OK(cuMemcpyAtoD(device, a, 8, 8));
  OK(cuMemcpyDtoA(b, 0, device, 16));
  OK(cuMemcpyAtoA(b, 12, a, 4, 4));
  OK(cuMemcpyAtoH(host.data(), b, 0, 16));
  EXPECT((host == std::vector<int>{3, 4, 0, 2}));
  EXPECT(cuMemcpyHtoA(a, 4, host.data(), 16) == CUDA_ERROR_INVALID_VALUE);
  OK(cuArrayDestroy(a));
  EXPECT(cuMemcpyHtoA(a, 0, host.data(), 16) == CUDA_ERROR_INVALID_HANDLE);
}

CASE(refusals) {
  CUtexObject object;
  CUDA_RESOURCE_DESC resource = {};
  CUDA_TEXTURE_DESC sampling = {};
  CUDA_RESOURCE_VIEW_DESC view = {};
  resource.res.array.hArray = row();
  EXPECT(cuTexObjectCreate(&object, &resource, &sampling, &view) == CUDA_ERROR_NOT_SUPPORTED);
  sampling.flags = CU_TRSF_SRGB;
  EXPECT(cuTexObjectCreate(&object, &resource, &sampling, nullptr) == CUDA_ERROR_NOT_SUPPORTED);
  resource.resType = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
  EXPECT(cuTexObjectCreate(&object, &resource, &sampling, nullptr) == CUDA_ERROR_NOT_SUPPORTED);
}
