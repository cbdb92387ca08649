#include "ctest/resources.hpp"

#include <algorithm>
#include <numeric>

#include "util/json.hpp"

namespace gpuguard {
namespace {

std::string device_type(size_t position) {
  return std::string(resource_type) + "_" + std::to_string(position);
}

// CTest refuses to run a test that asks for more than there is. One that needs more takes the
// whole capacity instead, and its launcher waits for the rest.
Mib request(const Allotment& allotment, size_t i, const std::vector<Mib>& capacities) {
  const Mib capacity = capacities.at(allotment.position(i));
  const Demand& demand = allotment.demands[i];
  return demand.alone() ? capacity : std::clamp<Mib>(demand.size, 1, capacity);
}

}  // namespace

std::string spec_json(const std::vector<Mib>& capacities, bool pooled) {
  Strings units;
  Strings types;
  for (size_t i = 0; i < capacities.size(); ++i) {
    units.push_back("{\"id\": \"" + std::to_string(i) +
                    "\", \"slots\": " + std::to_string(capacities[i]) + "}");
    types.push_back("\"" + device_type(i) + "\": [" + units.back() + "]");
  }
  if (pooled) types = {"\"" + std::string(resource_type) + "\": [" + join(units, ", ") + "]"};
  return "{\n  \"version\": {\"major\": 1, \"minor\": 0},\n  \"local\": [{\n    " +
         join(types, ",\n    ") + "\n  }]\n}\n";
}

std::optional<std::vector<Mib>> capacities_in_spec(const std::string& json, size_t devices) {
  const Json spec = parse_json(json).value_or(Json());
  std::vector<Mib> capacities;
  for (size_t i = 0; i < devices; ++i) {
    const std::vector<Json>& hosts = spec["local"].items;
    if (hosts.empty() || hosts[0][device_type(i)].items.empty()) return std::nullopt;
    capacities.push_back(to_integer(hosts[0][device_type(i)].items[0]["slots"].text).value_or(0));
    if (capacities.back() == 0) return std::nullopt;
  }
  return capacities;
}

std::string resource_groups(const Allotment& allotment, const std::vector<Mib>& capacities,
                            bool pooled) {
  Strings requirements;
  for (size_t i = 0; i < allotment.demands.size(); ++i) {
    const std::string type = pooled ? resource_type : device_type(allotment.position(i));
    requirements.push_back(type + ":" + std::to_string(request(allotment, i, capacities)));
  }
  return join(requirements, ",");
}

std::string Lanes::locks(const Allotment& allotment, const std::vector<Mib>& capacities) {
  Strings names;
  for (size_t i = 0; i < allotment.demands.size(); ++i) {
    const Position device = allotment.position(i);
    const Mib capacity = capacities.at(device);
    const Mib width = (request(allotment, i, capacities) * per_device + capacity - 1) / capacity;
    // Tests over half a device never run together, so they share one end and leave the other.
    std::array<Mib, per_device>& holders = holders_[device];
    const auto crowding = [&](Mib from) {
      return std::accumulate(holders.begin() + from, holders.begin() + from + width, Mib{0});
    };
    Mib first = 0;
    if (2 * width <= per_device) {
      first = per_device - width;
      for (Mib from = first - width; from >= 0; from -= width) {
        if (crowding(from) < crowding(first)) first = from;
      }
    }
    for (Mib lane = first; lane < first + width; ++lane) {
      ++holders.at(lane);
      names.push_back("gpuguard_" + std::to_string(device) + "_" + std::to_string(lane));
    }
  }
  return join(names, ";");
}

}  // namespace gpuguard
