// Makes lavapipe pose as another driver, so that the routes for NVIDIA's are tested without a GPU. It is a Vulkan
// layer that prints the kernel commands that reach it, and also as much of a libcuda as describes a GPU.
// IMPOSTOR is "nvx" or "nv", for NVIDIA's driver with that extension, or "other", for another vendor's with "nvx".
#define VK_ENABLE_BETA_EXTENSIONS
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vk_layer.h>

static const char NAME[] = "Impostor", CACHE[] = "\xff the driver's own cache";
static PFN_vkGetInstanceProcAddr next_instance;
static PFN_vkGetDeviceProcAddr next_device;
static VkInstance instance;
static PFN_vkEnumerateDeviceExtensionProperties next_extensions;
static PFN_vkGetPhysicalDeviceProperties next_properties;
#define NEXT(name) ((PFN_##name)next_instance(instance, #name))

static int poses_as(const char* what) { return !strcmp(getenv("IMPOSTOR"), what); }
static const char* extension(void) { return poses_as("nv") ? "VK_NV_cuda_kernel_launch" : "VK_NVX_binary_import"; }

int cuInit(unsigned flags) { return 0; }
int cuDeviceGetCount(int* count) { return *count = 2, 0; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetUuid_v2(char* uuid, int device) { return memset(uuid, 1, 16), 0; }
int cuDeviceGetName(char* name, int size, int device) { return strcpy(name, device ? NAME : "Another"), 0; }
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  return *value = attribute == 75 ? 7 + device : attribute == 76 ? 9 : attribute == 8 ? 49152 : 1024, 0;
}

// The instance's and the device's structures are laid out alike as far as the link.
static VkLayerDeviceLink* take_link(const void* chain, VkStructureType type) {
  VkLayerDeviceCreateInfo* info = (void*)chain;
  while (info->sType != type || info->function != VK_LAYER_LINK_INFO) info = (void*)info->pNext;
  VkLayerDeviceLink* link = info->u.pLayerInfo;
  info->u.pLayerInfo = link->pNext;
  return link;
}

static VkResult CreateInstance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator, VkInstance* out) {
  next_instance = take_link(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)->pfnNextGetInstanceProcAddr;
  VkResult result = NEXT(vkCreateInstance)(info, allocator, out);
  instance = *out;
  next_extensions = NEXT(vkEnumerateDeviceExtensionProperties), next_properties = NEXT(vkGetPhysicalDeviceProperties);
  return result;
}

static VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                             const VkAllocationCallbacks* allocator, VkDevice* out) {
  next_device = take_link(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO)->pfnNextGetDeviceProcAddr;
  for (uint32_t i = 0; i < info->enabledExtensionCount; i++) printf("driver: enable %s\n", info->ppEnabledExtensionNames[i]);
  for (const VkBaseInStructure* next = info->pNext; next; next = next->pNext)
    if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_CUDA_KERNEL_LAUNCH_FEATURES_NV) puts("driver: enable its feature");
  return NEXT(vkCreateDevice)(physical, info, allocator, out);
}

static VkResult EnumerateDeviceExtensionProperties(VkPhysicalDevice physical, const char* layer, uint32_t* count,
                                                   VkExtensionProperties* all) {
  VkResult result = next_extensions(physical, layer, count, all);
  if (all) strcpy(all[0].extensionName, extension()), all[0].specVersion = 1;
  return result;
}

static void GetPhysicalDeviceProperties(VkPhysicalDevice physical, VkPhysicalDeviceProperties* properties) {
  next_properties(physical, properties);
  properties->vendorID = poses_as("other") ? 0x1002 : 0x10de;
  strcpy(properties->deviceName, NAME);
}

// The two extensions' structures are laid out alike too.
static VkResult create_module(VkDevice device, const VkCuModuleCreateInfoNVX* info, const void* allocator, uint64_t* out) {
  const char* data = info->pData;
  int cached = info->dataSize == sizeof CACHE && !memcmp(data, CACHE, sizeof CACHE);
  if (!cached && (data[info->dataSize - 1] || !strstr(data, ".version"))) return VK_ERROR_INITIALIZATION_FAILED;
  printf("driver: module of type %d from %s\n", info->sType, cached ? "a cache" : "PTX");
  return *out = 10, VK_SUCCESS;
}

static VkResult get_cache(VkDevice device, uint64_t module, size_t* size, void* out) {
  if (out) memcpy(out, CACHE, sizeof CACHE);
  return *size = sizeof CACHE, VK_SUCCESS;
}

static VkResult create_function(VkDevice device, const VkCuFunctionCreateInfoNVX* info, const void* allocator, uint64_t* out) {
  printf("driver: function of type %d, %s in %lu\n", info->sType, info->pName, (uint64_t)info->module);
  return *out = 20, VK_SUCCESS;
}

static void destroy(VkDevice device, uint64_t object, const void* allocator) { printf("driver: destroy %lu\n", object); }

static void launch(VkCommandBuffer commands, const VkCuLaunchInfoNVX* info) {
  printf("driver: launch of type %d, %lu<<<(%u, %u, %u), (%u, %u, %u), %u>>> with %zu arguments ending in %u\n",
         info->sType, (uint64_t)info->function, info->gridDimX, info->gridDimY, info->gridDimZ, info->blockDimX,
         info->blockDimY, info->blockDimZ, info->sharedMemBytes, info->paramCount,
         *(const uint32_t*)info->pParams[info->paramCount - 1]);
}

PFN_vkVoidFunction impostor_device(VkDevice device, const char* name) {
  static const struct { const char *nv, *nvx; void* function; } commands[] = {
      {"vkGetDeviceProcAddr", "vkGetDeviceProcAddr", impostor_device},
      {"vkCreateCudaModuleNV", "vkCreateCuModuleNVX", create_module},
      {"vkGetCudaModuleCacheNV", "", get_cache},
      {"vkCreateCudaFunctionNV", "vkCreateCuFunctionNVX", create_function},
      {"vkDestroyCudaModuleNV", "vkDestroyCuModuleNVX", destroy},
      {"vkDestroyCudaFunctionNV", "vkDestroyCuFunctionNVX", destroy},
      {"vkCmdCudaLaunchKernelNV", "vkCmdCuLaunchKernelNVX", launch},
  };
  for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
    if (!strcmp(name, poses_as("nv") ? commands[i].nv : commands[i].nvx)) return commands[i].function;
  return next_device(device, name);
}

PFN_vkVoidFunction impostor_instance(VkInstance handle, const char* name) {
#define HOOK(function) if (!strcmp(name, "vk" #function)) return (PFN_vkVoidFunction)function
  HOOK(CreateInstance);
  HOOK(CreateDevice);
  HOOK(EnumerateDeviceExtensionProperties);
  HOOK(GetPhysicalDeviceProperties);
  return next_instance(handle, name);
}
