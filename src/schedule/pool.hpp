#pragma once

#include <string>
#include <vector>

#include "model/device.hpp"
#include "util/record.hpp"

namespace gpuguard {

struct Pool {
  std::vector<Device> devices;
  std::string why_none;
  std::vector<Record> notices;
};

// The devices that tests are given: of those that allow compute work, the ones on which most of
// the build's image sets load. If the build fits none, all stay, so that its tests fail where a
// skip would hide the fault. `image_sets` is a CMake list such as "sm_80,compute_80;sm_90a".
Pool choose_pool(const Inventory& inventory, const std::string& image_sets,
                 const std::string& ptx_version);

}  // namespace gpuguard
