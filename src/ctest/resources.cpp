#include "ctest/resources.hpp"

#include <algorithm>
#include <numeric>

#include "util/text.hpp"

namespace gpuguard {
namespace {

std::string device_type(size_t position) {
  return std::string(resource_type) + "_" + std::to_string(position);
}

// CTest refuses to run a test that asks for more than there is. One that needs more than is free
// now takes the whole budget instead, and its launcher waits for the rest.
Mib request(const Ticket& ticket, size_t i, const std::vector<Mib>& budgets) {
  const Mib budget = budgets.at(ticket.devices[i]);
  // A client also takes its part of MPS's limit, which a floor on its memory expresses.
  const Mib for_clients = ticket.clients * budget / most_mps_clients;
  return ticket.alone ? budget
                      : std::clamp<Mib>(std::max(ticket.shares[i], for_clients), 1, budget);
}

}  // namespace

std::string spec_json(const std::vector<Mib>& budgets, bool pooled) {
  Strings units;
  Strings types;
  for (size_t i = 0; i < budgets.size(); ++i) {
    units.push_back("{\"id\": \"" + std::to_string(i) +
                    "\", \"slots\": " + std::to_string(budgets[i]) + "}");
    types.push_back("\"" + device_type(i) + "\": [" + units.back() + "]");
  }
  if (pooled) types = {"\"" + std::string(resource_type) + "\": [" + join(units, ", ") + "]"};
  return "{\n  \"version\": {\"major\": 1, \"minor\": 0},\n  \"local\": [{\n    " +
         join(types, ",\n    ") + "\n  }]\n}\n";
}

std::optional<std::vector<Mib>> budgets_in_spec(const std::string& json, size_t devices) {
  const Strings tokens = words(json, " \t\r\n\"{}[]:,");
  std::vector<Mib> budgets;
  for (size_t i = 0; i < devices; ++i) {
    const auto type = std::find(tokens.begin(), tokens.end(), device_type(i));
    const auto slots = std::find(type, tokens.end(), "slots");
    if (tokens.end() - slots < 2 || slots - type > 3) return std::nullopt;
    budgets.push_back(to_integer(slots[1]).value_or(0));
    if (budgets.back() == 0) return std::nullopt;
  }
  return budgets;
}

std::string resource_groups(const Ticket& ticket, const std::vector<Mib>& budgets) {
  Strings requirements;
  for (size_t i = 0; i < ticket.devices.size(); ++i) {
    const std::string type = ticket.pooled ? resource_type : device_type(ticket.devices[i]);
    requirements.push_back(type + ":" + std::to_string(request(ticket, i, budgets)));
  }
  return join(requirements, ",");
}

std::string Lanes::locks(const Ticket& ticket, const std::vector<Mib>& budgets) {
  Strings names;
  for (size_t i = 0; i < ticket.devices.size(); ++i) {
    const std::int64_t device = ticket.devices[i];
    const Mib budget = budgets.at(device);
    const Mib width = (request(ticket, i, budgets) * per_device + budget - 1) / budget;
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
