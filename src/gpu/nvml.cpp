#include "gpu/nvml.hpp"

namespace gpuguard {
namespace {

// These mirror nvml.h, which users need not have.
struct NvmlMemory {
  unsigned long long total, free, used;
};

struct NvmlMemoryV2 {
  unsigned version;
  unsigned long long total, reserved, free, used;
};

struct NvmlProcess {
  unsigned pid;
  unsigned long long bytes;
  unsigned gpu_instance, compute_instance;
};

constexpr int nvml_insufficient_size = 7;
constexpr unsigned long long nvml_not_available = ~0ULL;

}  // namespace

Nvml::Nvml() : status_(library_.call("nvmlInit_v2")) {}

int Nvml::driver_version() const {
  int version = 0;
  library_.call("nvmlSystemGetCudaDriverVersion", &version);
  return version;
}

void* Nvml::handle_of(const Device& device) const {
  void*& handle = handles_[device.id];
  if (!handle && works() &&
      library_.call("nvmlDeviceGetHandleByUUID", device.id.c_str(), &handle) != 0)
    handle = nullptr;
  return handle;
}

bool Nvml::read_memory(void* handle, Device& device) const {
  NvmlMemoryV2 memory{sizeof(NvmlMemoryV2) | 2U << 24, 0, 0, 0, 0};
  if (library_.call("nvmlDeviceGetMemoryInfo_v2", handle, &memory) != 0) {
    NvmlMemory plain{};
    if (library_.call("nvmlDeviceGetMemoryInfo", handle, &plain) != 0) return false;
    memory = {0, plain.total, 0, plain.free, plain.used};
  }
  device.total = static_cast<Mib>((memory.total - memory.reserved) >> 20);
  device.free = static_cast<Mib>(memory.free >> 20);
  return true;
}

void Nvml::read_identity(void* handle, Device& device) const {
  char text[128] = {};
  constexpr unsigned size = sizeof text - 1;
  if (library_.call("nvmlDeviceGetUUID", handle, &text[0], size) == 0) device.id = text;
  if (library_.call("nvmlDeviceGetName", handle, &text[0], size) == 0) device.name = text;
  if (!read_memory(handle, device)) device.total = device.free = 0;
}

std::vector<Device> Nvml::devices() const {
  std::vector<Device> devices;
  unsigned count = 0;
  library_.call("nvmlDeviceGetCount_v2", &count);
  for (unsigned index = 0; index < count; ++index) {
    void* handle = nullptr;
    // A GPU outside this job's cgroup is counted but cannot be opened; CUDA does not number it.
    if (library_.call("nvmlDeviceGetHandleByIndex_v2", index, &handle) != 0) continue;
    Device device;
    device.source = Source::nvml;
    read_identity(handle, device);
    int major = 0;
    int minor = 0;
    library_.call("nvmlDeviceGetCudaComputeCapability", handle, &major, &minor);
    device.architecture = 10 * major + minor;
    library_.call("nvmlDeviceGetComputeMode", handle, &device.mode);

    unsigned mig = 0;
    unsigned pending = 0;
    if (library_.call("nvmlDeviceGetMigMode", handle, &mig, &pending) != 0 || mig == 0) {
      devices.push_back(device);
      continue;
    }
    unsigned slots = 0;
    library_.call("nvmlDeviceGetMaxMigDeviceCount", handle, &slots);
    for (unsigned slot = 0; slot < slots; ++slot) {
      void* slice = nullptr;
      if (library_.call("nvmlDeviceGetMigDeviceHandleByIndex", handle, slot, &slice) != 0) continue;
      device.mig = true;
      read_identity(slice, device);
      devices.push_back(device);
    }
  }
  return devices;
}

std::optional<Mib> Nvml::free_memory(const Device& device) const {
  Device now;
  void* handle = handle_of(device);
  if (!handle || !read_memory(handle, now)) return std::nullopt;
  return now.free;
}

std::optional<int> Nvml::utilization(const Device& device) const {
  struct {
    unsigned gpu, memory;
  } rates{};
  void* handle = handle_of(device);
  if (!handle || library_.call("nvmlDeviceGetUtilizationRates", handle, &rates) != 0)
    return std::nullopt;
  return static_cast<int>(rates.gpu);
}

std::vector<GpuProcess> Nvml::processes(const Device& device) const {
  std::vector<GpuProcess> processes;
  void* handle = handle_of(device);
  std::vector<NvmlProcess> found(128);
  for (int attempt = 0; handle && attempt < 3; ++attempt) {
    auto count = static_cast<unsigned>(found.size());
    const int status =
        library_.call("nvmlDeviceGetComputeRunningProcesses_v2", handle, &count, found.data());
    if (status == nvml_insufficient_size) {
      found.resize(2 * found.size() + count);
      continue;
    }
    for (unsigned i = 0; status == 0 && i < count; ++i) {
      const auto bytes = found[i].bytes == nvml_not_available ? 0 : found[i].bytes;
      processes.push_back(
          {static_cast<int>(found[i].pid), static_cast<Mib>((bytes + 1048575) >> 20)});
    }
    break;
  }
  return processes;
}

}  // namespace gpuguard
