#include "gpu/hidden_driver.hpp"

#include <dlfcn.h>

#include <atomic>

#include "util/text.hpp"

namespace gpuguard {
namespace {

std::atomic<bool> driver_is_hidden{false};

}  // namespace

DriverHidden::DriverHidden() { driver_is_hidden = true; }
DriverHidden::~DriverHidden() { driver_is_hidden = false; }

}  // namespace gpuguard

// The C library defines this name too, so the linker exports ours, and NVML's call arrives here.
extern "C" void* dlopen(const char* file, int mode) noexcept {
  static const auto next =
      reinterpret_cast<void* (*)(const char*, int)>(dlsym(RTLD_NEXT, "dlopen"));
  const bool hide = gpuguard::driver_is_hidden && file && gpuguard::starts_with(file, "libcuda.so");
  return next(hide ? "/nonexistent/libcuda.so.1" : file, mode);
}
