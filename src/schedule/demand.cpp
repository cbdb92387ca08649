#include "schedule/demand.hpp"

#include <algorithm>

namespace gpuguard {
namespace {

const Measurement* measurement_on(const Test& test, const Device& device) {
  if (test.measurements.empty()) return nullptr;
  const auto found = test.measurements.find(kind_of(device));
  return found == test.measurements.end() ? nullptr : &found->second;
}

}  // namespace

int ranks_on(const Needs& needs, int nth) {
  if (needs.ranks < needs.gpus) return needs.ranks;
  return needs.ranks / needs.gpus + (nth < needs.ranks % needs.gpus);
}

bool needs_all_gpus(const Test& test) {
  if (test.needs.declared) return false;
  if (test.budget) return test.budget->all_gpus;
  return std::any_of(test.measurements.begin(), test.measurements.end(), [](const auto& entry) {
    return entry.second.all_gpus || !entry.second.complete;
  });
}

bool is_known_to_need_no_gpu(const Test& test, const Device& device) {
  const Measurement* measured = measurement_on(test, device);
  if (test.needs.declared || (measured && measured->peak > 0)) return false;
  if (test.budget) return test.budget->size && test.budget->size->value == 0;
  return measured && measured->complete;
}

Demand demand_on(const Test& test, int nth, const Device& device, Mib context) {
  const Needs& needs = test.needs;
  const Mib contexts = ranks_on(needs, nth) * context;
  const Measurement* measured = measurement_on(test, device);
  std::optional<Size> size = needs.memory;
  if (!size && test.budget) size = test.budget->size;

  Demand demand;
  demand.is_measured = measured && measured->complete;
  demand.known = demand.is_measured ? measured->peak : 0;
  demand.alone = needs.exclusive || (!needs.memory && test.budget && !size);
  if (size && size->percent && size->value == Size::whole) {
    // The device to itself, not every byte: a desktop would never give those up.
    demand.alone = true;
    demand.share = demand.least = std::max(contexts, device.total * 3 / 4);
  } else if (size && size->percent) {
    demand.declared = std::max(contexts, device.total * size->value / Size::whole);
  } else if (needs.memory) {
    demand.declared = contexts + ranks_on(needs, nth) * size->value;
  } else if (size && size->value > 0) {
    demand.declared = size->value;
  } else if (demand.is_measured && !measured->pool) {
    demand.share = measured->peak > 0 ? measured->with_margin() : contexts;
    demand.least = measured->peak;
  } else {
    // Its size is unknown, or follows what is free. It waits for room for its contexts, but not
    // for more than the card had when the run began.
    demand.is_unknown = !demand.alone && !demand.is_measured;
    demand.alone = true;
    demand.is_guess = !needs.declared && !measured && !test.budget;
    demand.share = contexts;
    demand.least = std::min(contexts, std::max(context, device.free));
  }

  if (demand.declared > 0) {
    demand.share = demand.least = demand.declared;
    // A budget includes a margin, which a test that has the card to itself can do without.
    if (!needs.memory)
      demand.least = demand.is_measured ? measured->peak : demand.declared * 9 / 10;
    if (measured && measured->peak > tolerated(demand.declared)) {
      demand.is_measured = false;  // so that its figure is exact when it is named again
      demand.alone |= measured->pool;
      demand.share = measured->with_margin();
      if (!measured->pool) demand.least = measured->peak;
    }
  }
  // Only the project's own word can skip a test. A budget may come from a larger card.
  const Mib stated = needs.memory ? std::max(demand.declared, contexts) : contexts;
  demand.too_small = needs.declared && device.total > 0 && stated > device.total &&
                     (needs.memory || !demand.is_measured);
  if (demand.too_small) {
    demand.share = stated;
    return demand;
  }
  if (demand.least > device.total) demand.least = std::min(contexts, device.free);
  demand.share = std::min(demand.share, device.total);
  demand.alone |= device.mode == ComputeMode::exclusive || device.total == 0;
  return demand;
}

}  // namespace gpuguard
