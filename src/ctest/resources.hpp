// The two ways of telling CTest what a test holds: resource groups in MiB, or named locks.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "schedule/placement.hpp"

namespace gpuguard {

// The resource type of a run whose devices are interchangeable, so that CTest picks one. Other
// runs have a type for each device: this name, '_' and the device's position.
constexpr const char* resource_type = "gpuguard_mib";

// `capacities` is the memory that the run may hand out on each device.
std::string spec_json(const std::vector<Mib>& capacities, bool pooled);
// The capacities in a spec that `gpuguard devices` wrote, or nothing for any other spec.
std::optional<std::vector<Mib>> capacities_in_spec(const std::string& json, size_t devices);

// A RESOURCE_GROUPS value. It is one group with one requirement for each device: CTest's search
// takes exponential time over a group for each rank.
std::string resource_groups(const Allotment& allotment, const std::vector<Mib>& capacities,
                            bool pooled);

// Cuts each device into equal lanes, each a RESOURCE_LOCK. Tests that run together hold distinct
// lanes, so their sum fits. Unlike resource groups, locks cannot clash with a user's spec.
class Lanes {
 public:
  static constexpr Mib per_device = 48;

  std::string locks(const Allotment& allotment, const std::vector<Mib>& capacities);

 private:
  std::map<Position, std::array<Mib, per_device>> holders_;  // tests on each lane, by device
};

}  // namespace gpuguard
