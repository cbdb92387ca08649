#include "schedule/demand.hpp"

#include <algorithm>

namespace gpuguard {
namespace {

void apply_declared_size(const Needs& needs, const Measurement* measured, Demand& demand) {
  demand.size = demand.least = demand.declared;
  if (demand.pool > 0) {
    // Its peak is no guide, and it is shown no more free memory than it has been given.
    if (!needs.memory && demand.pool == demand.declared) demand.least = demand.declared * 9 / 10;
    return;
  }
  // A budget includes a margin, which a test that has the card to itself can do without.
  if (!needs.memory)
    demand.least =
        std::min(demand.is_measured ? measured->peak : demand.declared * 9 / 10, demand.declared);
  if (measured && measured->peak > tolerated(demand.declared)) demand.size = measured->estimate();
}

}  // namespace

Demand demand_on(const Needs& needs, const Measurement* measured, Recourse recourse, int nth,
                 const Device& device, Mib context) {
  const Mib contexts = needs.ranks_on(nth) * context;
  std::optional<Size> size = needs.memory;
  if (!size && needs.budget) size = needs.budget->size;
  const bool is_counted = recourse.is_counted && !(measured && measured->is_uncounted);
  const bool may_guess = is_counted && recourse.may_rerun;

  Demand demand;
  demand.is_measured = measured && measured->complete && measured->is_current;
  demand.known = measured && measured->complete && !measured->pool ? measured->peak : 0;
  if (needs.exclusive || (!needs.memory && needs.budget && !size)) demand.why_alone = "exclusive";
  const bool is_said_to_need_none = !needs.memory && needs.budget && needs.budget->is_none();
  const bool has_estimate = demand.is_measured || (measured && may_guess);

  if (size && size->percent && size->value == Size::whole) {
    // The device to itself, not every byte: a desktop would never give those up.
    demand.why_alone = "exclusive";
    demand.size = demand.least = std::max(contexts, device.total * 3 / 4);
  } else if (size && size->percent) {
    demand.declared = std::max(contexts, device.total * size->value / Size::whole);
  } else if (needs.memory) {
    demand.declared = contexts + needs.ranks_on(nth) * size->value;
  } else if (size && size->value > 0) {
    demand.declared = size->value;
  } else if (has_estimate && measured->peak > 0 && (is_counted || !measured->pool)) {
    demand.size = measured->estimate();
    demand.least = measured->peak;
  } else if (!demand.alone() && !is_counted && !needs.declared &&
             (demand.is_measured ? measured->peak == 0 : is_said_to_need_none)) {
    // It uses no GPU, as far as anyone will ever see.
  } else if (!demand.alone() && may_guess) {
    demand.is_unknown = !demand.is_measured && !is_said_to_need_none;
  } else if (!demand.alone() && !is_counted && demand.is_measured && measured->peak == 0) {
    demand.size = contexts;
  } else {
    // It waits for room for its contexts, but not for more than the card had when the run began.
    const bool is_idle = is_said_to_need_none || (demand.is_measured && measured->peak == 0);
    demand.is_unknown = !demand.alone() && !demand.is_measured;
    demand.is_alone_at_first_use = !demand.alone() && is_counted && (recourse.may_wait || is_idle);
    if (!demand.alone()) {
      demand.why_alone = !is_counted         ? (demand.is_measured ? "pool" : "uncounted")
                         : recourse.may_wait ? "no-rerun"
                                             : "unknown-limit";
    }
    demand.is_guess = !needs.declared && !measured && !needs.budget;
    demand.size = std::max<Mib>(contexts, 1);
    demand.least = std::min(contexts, std::max(context, device.free));
  }

  if (demand.declared > 0) {
    if (needs.memory ? needs.is_pool : needs.budget && needs.budget->is_pool) {
      const bool is_per_rank = needs.memory && !needs.memory->percent;
      demand.pool = std::min(demand.declared - (is_per_rank ? contexts : 0), device.total);
    }
    apply_declared_size(needs, measured, demand);
    // Only the counter can show a pool its card, or keep it from sizing itself by a shared one.
    const bool is_pool = demand.pool > 0 || (demand.size > demand.declared && measured->pool);
    if (is_pool && !is_counted && !demand.alone()) demand.why_alone = "pool";
  }
  // Only the project's own word can skip a test. A budget may come from a larger card.
  const Mib stated = needs.memory ? std::max(demand.declared, contexts) : contexts;
  demand.too_small = needs.declared && device.total > 0 && stated > device.total &&
                     (needs.memory || !demand.is_measured);
  if (demand.too_small) {
    demand.size = stated;
    return demand;
  }
  if (demand.least > device.total) demand.least = std::min(contexts, device.free);
  demand.size = std::min(demand.size, std::max<Mib>(device.total, 1));
  if (!demand.alone() && (device.mode == ComputeMode::exclusive || device.total == 0))
    demand.why_alone = device.total == 0 ? "unknown-card" : "exclusive-mode";
  return demand;
}

}  // namespace gpuguard
