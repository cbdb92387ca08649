// NVML loads the CUDA driver when it starts, which costs every launcher several MiB. It needs none
// of it to read memory, as in a container that is given only the driver's utilities.
#pragma once

namespace gpuguard {

// While one lives, dlopen finds no libcuda in this process.
class DriverHidden {
 public:
  DriverHidden();
  DriverHidden(const DriverHidden&) = delete;
  DriverHidden& operator=(const DriverHidden&) = delete;
  ~DriverHidden();
};

}  // namespace gpuguard
