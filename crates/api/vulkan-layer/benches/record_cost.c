// Times the recording of a launch through the layer beside a direct vkCmdCuLaunchKernelNVX, on one device.
//   cc -O2 record_cost.c -lvulkan -o record_cost && anywarp run --device gpu -- ./record_cost
// The layer hands out the driver's own function for the direct call, as the first two lines of output show.
#define _GNU_SOURCE
#define VK_ENABLE_BETA_EXTENSIONS
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <vulkan/vulkan.h>

#define CHECK(call) do { VkResult r = (call); if (r) { printf("%s: %d\n", #call, r); exit(1); } } while (0)
#define LOAD(name) PFN_##name name = (PFN_##name)vkGetDeviceProcAddr(device, #name)
enum { LAUNCHES = 1000, ROUNDS = 201 };
static const char PTX[] =
    ".version 7.0\n.target sm_70\n.address_size 64\n"
    ".visible .entry put(.param .u64 p, .param .u32 v) { .reg .b64 a; .reg .b32 x;\n"
    "ld.param.u64 a, [p]; ld.param.u32 x, [v]; st.global.u32 [a], x; ret; }\n";

static double now_ns(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1e9 + t.tv_nsec;
}

static int ascending(const void* a, const void* b) { return (*(double*)a > *(double*)b) - (*(double*)a < *(double*)b); }

static const char* library_of(void* function) {
  Dl_info info;
  return dladdr(function, &info) ? info.dli_fname : "no library";
}

int main(void) {
  VkApplicationInfo app = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_2};
  VkInstance instance;
  CHECK(vkCreateInstance(&(VkInstanceCreateInfo){VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &app}, NULL, &instance));
  VkPhysicalDevice all[8];
  uint32_t count = 8;
  CHECK(vkEnumeratePhysicalDevices(instance, &count, all));
  const char* extensions[] = {VK_NV_CUDA_KERNEL_LAUNCH_EXTENSION_NAME, VK_NVX_BINARY_IMPORT_EXTENSION_NAME};
  VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &(float){1}};
  VkDeviceCreateInfo wanted = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue,
                               .enabledExtensionCount = 2, .ppEnabledExtensionNames = extensions};
  VkDevice device;
  for (uint32_t i = 0; i == count || vkCreateDevice(all[i], &wanted, NULL, &device); i++)
    if (i == count) return puts("no device has both extensions"), 1;
  LOAD(vkCreateCudaModuleNV); LOAD(vkCreateCudaFunctionNV); LOAD(vkCmdCudaLaunchKernelNV);
  LOAD(vkCreateCuModuleNVX); LOAD(vkCreateCuFunctionNVX); LOAD(vkCmdCuLaunchKernelNVX);
  printf("direct: %s\nlayered: %s\n", library_of(vkCmdCuLaunchKernelNVX), library_of(vkCmdCudaLaunchKernelNV));

  uint64_t address = 0;
  uint32_t value;
  const void* params[] = {&address, &value};
  VkCudaLaunchInfoNV layered = {VK_STRUCTURE_TYPE_CUDA_LAUNCH_INFO_NV, NULL, NULL, 1, 1, 1, 32, 1, 1, 0, 2, params};
  VkCuLaunchInfoNVX direct = {VK_STRUCTURE_TYPE_CU_LAUNCH_INFO_NVX, NULL, NULL, 1, 1, 1, 32, 1, 1, 0, 2, params};
  VkCudaFunctionCreateInfoNV nv = {VK_STRUCTURE_TYPE_CUDA_FUNCTION_CREATE_INFO_NV, .pName = "put"};
  VkCuFunctionCreateInfoNVX nvx = {VK_STRUCTURE_TYPE_CU_FUNCTION_CREATE_INFO_NVX, .pName = "put"};
  CHECK(vkCreateCudaModuleNV(device, &(VkCudaModuleCreateInfoNV){VK_STRUCTURE_TYPE_CUDA_MODULE_CREATE_INFO_NV, NULL, sizeof PTX, PTX}, NULL, &nv.module));
  CHECK(vkCreateCuModuleNVX(device, &(VkCuModuleCreateInfoNVX){VK_STRUCTURE_TYPE_CU_MODULE_CREATE_INFO_NVX, NULL, sizeof PTX, PTX}, NULL, &nvx.module));
  CHECK(vkCreateCudaFunctionNV(device, &nv, NULL, &layered.function));
  CHECK(vkCreateCuFunctionNVX(device, &nvx, NULL, &direct.function));

  VkCommandPool pool;
  VkCommandBuffer commands;
  CHECK(vkCreateCommandPool(device, &(VkCommandPoolCreateInfo){VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO}, NULL, &pool));
  CHECK(vkAllocateCommandBuffers(device, &(VkCommandBufferAllocateInfo){VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL, pool, 0, 1}, &commands));
  // The two take turns, and turns at going first. Nothing is submitted.
  static double times[2][ROUNDS];
  for (int turn = 0; turn < 2 * ROUNDS; turn++) {
    int round = turn / 2, through_layer = (turn + round) % 2;
    CHECK(vkResetCommandPool(device, pool, 0));
    CHECK(vkBeginCommandBuffer(commands, &(VkCommandBufferBeginInfo){VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO}));
    double start = now_ns();
    for (value = 0; value < LAUNCHES; value++)
      through_layer ? vkCmdCudaLaunchKernelNV(commands, &layered) : vkCmdCuLaunchKernelNVX(commands, &direct);
    times[through_layer][round] = (now_ns() - start) / LAUNCHES;
    CHECK(vkEndCommandBuffer(commands));
  }
  for (int i = 0; i < 2; i++) qsort(times[i], ROUNDS, sizeof(double), ascending);
  double plain = times[0][ROUNDS / 2], checked = times[1][ROUNDS / 2];
  printf("median ns a launch: direct %.1f, through the layer %.1f, ratio %.3f\n", plain, checked, checked / plain);
}
