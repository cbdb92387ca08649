// Whether a test can run on a device at all, memory aside.
#pragma once

#include <optional>
#include <string>

#include "ctest/test_list.hpp"
#include "model/device.hpp"

namespace gpuguard {

// The first of the test's REQUIRES that the device is known to lack.
std::optional<std::string> missing_capability(const Test& test, const Device& device);

struct Misfit {
  std::string id;
  std::string reason;
};

// Why none of the GPU code in one of the test's files loads on the device. Code that fits in part
// passes: a program may choose among kernels for single chips.
std::optional<Misfit> code_misfit(const Test& test, const Device& device, int driver);

}  // namespace gpuguard
