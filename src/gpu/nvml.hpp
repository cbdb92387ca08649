// NVML, opened at run time. It takes no device memory and ignores CUDA_VISIBLE_DEVICES.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/device.hpp"
#include "util/system.hpp"

namespace gpuguard {

struct GpuProcess {
  int pid = 0;     // as the driver knows it, which in a container need not be ours
  Mib memory = 0;  // context included; 0 if not reported
};

class Nvml {
 public:
  Nvml();
  bool is_installed() const { return static_cast<bool>(library_); }
  bool works() const { return status_ == 0; }
  int status() const { return status_; }

  int driver_version() const;
  // Every GPU that this process may open, in PCI order, with MIG slices in place of their parent.
  std::vector<Device> devices() const;
  std::optional<Mib> free_memory(const Device& device) const;
  std::optional<int> utilization(const Device& device) const;
  // Empty also where NVML will not tell.
  std::vector<GpuProcess> processes(const Device& device) const;

 private:
  void* handle_of(const Device& device) const;
  void read_identity(void* handle, Device& device) const;
  bool read_memory(void* handle, Device& device) const;

  Library library_{"libnvidia-ml.so.1"};
  int status_;
  mutable std::map<std::string, void*> handles_;
};

}  // namespace gpuguard
