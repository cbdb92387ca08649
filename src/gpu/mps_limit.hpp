// How many contexts an MPS server takes on one device.
#pragma once

namespace gpuguard {

// From "Client-Server Connection Limits" in NVIDIA's MPS manual. `architecture` is 90 for compute
// capability 9.0, and `cuda_driver_version` 13000 for CUDA 13.0, or 0 if unknown.
inline int mps_client_limit(int architecture, int cuda_driver_version) {
  if (architecture < 70) return 16;
  return cuda_driver_version < 13010 ? 48 : 60;
}

}  // namespace gpuguard
