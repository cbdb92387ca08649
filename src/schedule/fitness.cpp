#include "schedule/fitness.hpp"

#include <algorithm>

namespace gpuguard {

std::optional<std::string> missing_capability(const Test& test, const Device& device) {
  for (const std::string& capability : test.needs.capabilities) {
    const bool is_too_old = starts_with(capability, "sm_") && device.architecture > 0 &&
                            to_integer(capability.substr(3)) > device.architecture;
    if (is_too_old || std::count(device.lacks.begin(), device.lacks.end(), capability) > 0)
      return capability;
  }
  return std::nullopt;
}

std::optional<Misfit> code_misfit(const Test& test, const Device& device, int driver) {
  for (const auto& code : test.code) {
    const Coverage covered = coverage(code->containers, device.architecture, driver);
    if (!covered.none_fits() || device.architecture == 0) continue;
    const std::string fix =
        "; build it with " + std::to_string(device.architecture) + " in CMAKE_CUDA_ARCHITECTURES";
    if (covered.no_image > 0)
      return Misfit{"cuda-arch-missing",
                    base_name(code->file) + " has no code for " + device.label() + fix};
    return Misfit{"cuda-ptx-too-new", base_name(code->file) + " has only PTX for " +
                                          device.label() + ", too new for its driver (CUDA " +
                                          cuda_version_text(driver) + ")" + fix};
  }
  return std::nullopt;
}

}  // namespace gpuguard
