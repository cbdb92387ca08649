#include "gpu/driver.hpp"

#include <algorithm>
#include <cstdio>

#include "util/system.hpp"

namespace gpuguard {
namespace {

// From cuda.h.
enum Attribute {
  integrated = 18,
  compute_mode = 20,
  capability_major = 75,
  capability_minor = 76,
  managed_memory = 83,
  concurrent_managed = 89,
  memory_pools = 115
};
constexpr int stub_library = 34;
constexpr int no_device = 100;

int attribute(const Library& cuda, int handle, Attribute which) {
  int value = 0;
  cuda.call("cuDeviceGetAttribute", &value, static_cast<int>(which), handle);
  return value;
}

std::string uuid_of(const Library& cuda, int handle) {
  unsigned char bytes[16] = {};
  if (cuda.call("cuDeviceGetUuid_v2", &bytes[0], handle) != 0) {
    cuda.call("cuDeviceGetUuid", &bytes[0], handle);
  }
  std::string uuid = "GPU";
  for (int i = 0; i < 16; ++i) {
    char digits[4];
    std::snprintf(digits, sizeof digits,
                  i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-%02x" : "%02x", bytes[i]);
    uuid += digits;
  }
  return uuid;
}

// A card too full or too busy for one more context has nothing free.
Mib free_memory_by_context(const Library& cuda, int handle, Mib own_context) {
  void* context = nullptr;
  if (cuda.call("cuDevicePrimaryCtxRetain", &context, handle) != 0) return 0;
  size_t free = 0;
  size_t total = 0;
  cuda.call("cuCtxSetCurrent", context);
  cuda.call("cuMemGetInfo_v2", &free, &total);
  cuda.call("cuDevicePrimaryCtxRelease_v2", handle);
  // The reading is short by this process's own context, whose size the driver does not tell.
  // If no more than a context is in use, the card is idle.
  const auto used = static_cast<Mib>((total - free) >> 20);
  return static_cast<Mib>((used <= own_context ? total : free) >> 20);
}

Mib meminfo(const std::string& key) {
  const Strings fields = words(read_file("/proc/meminfo").value_or(""));
  const auto found = std::find(fields.begin(), fields.end(), key);
  return fields.end() - found > 1 ? to_integer(found[1]).value_or(0) >> 10 : 0;
}

// The tests' host side and the system draw on the same memory, so a fifth of it is left to them.
Mib gpu_part(Mib host_memory) { return host_memory * 4 / 5; }

}  // namespace

Mib available_host_memory() { return gpu_part(meminfo("MemAvailable:")); }

Inventory ask_driver(const std::function<bool(const Device&)>& wants_free) {
  Inventory inventory;
  const Library cuda("libcuda.so.1");
  const int status = cuda.call("cuInit", 0U);
  cuda.call("cuDriverGetVersion", &inventory.driver);
  if (!cuda) {
    inventory.reason = "no NVIDIA driver is installed (libcuda.so.1 was not found)";
  } else if (status == stub_library) {
    inventory.reason = "libcuda.so.1 is the toolkit's link stub, not a driver";
  } else if (status == no_device) {
    inventory.reason = "the driver shows no GPU";
  } else if (status != 0) {
    inventory.known = false;
    inventory.reason = "the driver failed to start (CUDA error " + std::to_string(status) + ")";
  }
  if (status != 0) return inventory;

  int count = 0;
  cuda.call("cuDeviceGetCount", &count);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int handle = 0;
    if (cuda.call("cuDeviceGet", &handle, ordinal) != 0) continue;
    Device device;
    device.source = Source::driver;
    device.id = uuid_of(cuda, handle);
    char name[128] = {};
    cuda.call("cuDeviceGetName", &name[0], static_cast<int>(sizeof name - 1), handle);
    device.name = name;
    device.architecture =
        10 * attribute(cuda, handle, capability_major) + attribute(cuda, handle, capability_minor);
    device.mode = static_cast<ComputeMode>(attribute(cuda, handle, compute_mode));
    size_t bytes = 0;
    cuda.call("cuDeviceTotalMem_v2", &bytes, handle);
    device.total = static_cast<Mib>(bytes >> 20);
    if (attribute(cuda, handle, integrated) != 0) {
      device.source = Source::host_memory;
      device.total = std::min(device.total, gpu_part(meminfo("MemTotal:")));
      device.free = std::min(device.total, available_host_memory());
    } else if (wants_free(device)) {
      device.free = free_memory_by_context(cuda, handle, context_cost(device, {}));
    }
    inventory.devices.push_back(device);
  }
  return inventory;
}

std::string ask_missing_capabilities() {
  const Library cuda("libcuda.so.1");
  int count = 0;
  if (cuda.call("cuInit", 0U) != 0 || cuda.call("cuDeviceGetCount", &count) != 0) return "";
  std::string text;
  for (int handle = 0; handle < count; ++handle) {
    text += uuid_of(cuda, handle).substr(4);
    if (attribute(cuda, handle, managed_memory) == 0) text += " managed-memory";
    if (attribute(cuda, handle, concurrent_managed) == 0) text += " concurrent-managed-access";
    if (attribute(cuda, handle, memory_pools) == 0) text += " memory-pools";
    int has_peer = 0;
    for (int other = 0; other < count && has_peer == 0; ++other) {
      if (other != handle) cuda.call("cuDeviceCanAccessPeer", &has_peer, handle, other);
    }
    text += has_peer != 0 ? "\n" : " peer-access\n";
  }
  return text;
}

}  // namespace gpuguard
