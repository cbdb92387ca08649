#include "schedule/placement.hpp"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "schedule/fitness.hpp"

namespace gpuguard {
namespace {

// A test that selects devices itself, or that another resource scheme steers, is not bound.
bool steers_itself(const Test& test) {
  return test.own_environment("CUDA_VISIBLE_DEVICES") || test.has("RESOURCE_GROUPS") ||
         needs_all_gpus(test);
}

double cost_of(const Test& test) {
  return std::max(to_number(test.property("COST")).value_or(1), 0.001);
}

Ticket refused(const std::string& id, const std::string& reason) {
  Ticket ticket;
  ticket.refusal = id;
  ticket.reason = reason;
  return ticket;
}

}  // namespace

Placer::Placer(std::vector<Device> devices, std::vector<Mib> budgets, const Settings& settings,
               std::string why_none, bool may_pool, int driver)
    : devices_(std::move(devices)),
      budgets_(std::move(budgets)),
      load_(devices_.size()),
      why_none_(std::move(why_none)),
      pooled_(may_pool),
      driver_(driver) {
  for (const Device& device : devices_) contexts_.push_back(context_cost(device, settings));
}

Demand Placer::demand(const Test& test, int nth, size_t position) const {
  return demand_on(test, nth, devices_[position], contexts_[position]);
}

// A pool balances the devices as tests end, but cannot grant distinct devices or tell them apart.
bool Placer::can_pool(const std::vector<Test>& tests) const {
  if (devices_.size() < 2) return false;
  for (const Device& device : devices_) {
    if (kind_of(device) != kind_of(devices_[0]) || device.mode != ComputeMode::shared ||
        device.lacks != devices_[0].lacks)
      return false;
  }
  const auto [least, most] = std::minmax_element(budgets_.begin(), budgets_.end());
  if (*least < *most - *most / 50) return false;
  return std::none_of(tests.begin(), tests.end(), [](const Test& test) {
    return test.needs.gpu && (test.needs.gpus > 1 || steers_itself(test));
  });
}

std::vector<Ticket> Placer::place(const std::vector<Test>& tests) {
  pooled_ = pooled_ && can_pool(tests);
  if (pooled_)
    budgets_.assign(budgets_.size(), *std::min_element(budgets_.begin(), budgets_.end()));

  // The heaviest first, so that the light ones even out the devices.
  std::vector<std::pair<double, size_t>> order;
  for (size_t i = 0; i < tests.size(); ++i) {
    const Demand first = devices_.empty() ? Demand() : demand(tests[i], 0, 0);
    const Mib size = first.alone ? devices_[0].total : first.share;
    order.emplace_back(-static_cast<double>(size) * tests[i].needs.gpus * cost_of(tests[i]), i);
  }
  std::sort(order.begin(), order.end());
  std::vector<Ticket> tickets(tests.size());
  for (const auto& entry : order) tickets[entry.second] = place_one(tests[entry.second]);
  return tickets;
}

std::vector<size_t> Placer::candidates_for(const Test& test) const {
  const Strings own = words(test.own_environment("CUDA_VISIBLE_DEVICES").value_or(""), ", ");
  std::vector<size_t> all;
  std::vector<size_t> named;
  for (size_t i = 0; i < devices_.size(); ++i) {
    // A process sees only one MIG slice, so slices cannot make up a set of GPUs.
    if (test.needs.gpus == 1 || !devices_[i].mig) all.push_back(i);
    if (std::any_of(own.begin(), own.end(), [&](const std::string& entry) {
          return entry == devices_[i].token ||
                 (entry.size() > 4 && starts_with(devices_[i].id, entry));
        })) {
      named.push_back(i);
    }
  }
  return named.empty() ? all : named;
}

Ticket Placer::place_one(const Test& test) {
  Ticket ticket;
  const auto own_mask = test.own_environment("CUDA_VISIBLE_DEVICES");
  if (!test.needs.gpu || (own_mask && is_one_of(*own_mask, {"", "-1"}))) return ticket;

  std::vector<size_t> candidates = candidates_for(test);
  if (candidates.size() < static_cast<size_t>(test.needs.gpus)) {
    if (!test.needs.declared) return ticket;  // a guess skips no test
    std::string there =
        candidates.size() == 1 ? "is 1" : "are " + std::to_string(candidates.size());
    if (devices_.empty()) {
      there = "is none: " + why_none_;
    } else if (candidates.size() < devices_.size()) {
      there += own_mask ? " in its own CUDA_VISIBLE_DEVICES" : ", not counting MIG slices";
    }
    return refused("gpu-not-found",
                   "needs " + count_of(test.needs.gpus, "GPU") + ", and there " + there);
  }

  // Keeps the candidates that pass, unless too few do.
  const auto narrow = [&](const auto& passes) {
    std::vector<size_t> kept;
    std::copy_if(candidates.begin(), candidates.end(), std::back_inserter(kept), passes);
    if (kept.size() < static_cast<size_t>(test.needs.gpus)) return false;
    candidates = kept;
    return true;
  };
  if (!narrow([&](size_t i) { return !missing_capability(test, devices_[i]); })) {
    for (const size_t i : candidates) {
      if (const auto missing = missing_capability(test, devices_[i]))
        return refused("cuda-capability-missing",
                       "requires " + *missing + ", which " + devices_[i].label() + " lacks");
    }
  }
  if (!steers_itself(test))
    narrow([&](size_t i) { return !code_misfit(test, devices_[i], driver_); });

  if (is_known_to_need_no_gpu(test, devices_[candidates[0]])) {
    ticket.devices.assign(candidates.begin(), candidates.end());
    ticket.shares = ticket.least = std::vector<Mib>(candidates.size());
    ticket.watch_only = ticket.is_measured = ticket.is_guess = ticket.alone = true;
    return ticket;
  }
  if (steers_itself(test)) {
    // It is counted wherever it may land, which is not where it cannot fit.
    for (const size_t position : candidates) {
      if (!demand(test, 0, position).too_small) assign(test, 0, position, ticket);
    }
  }
  if (ticket.devices.empty()) choose_devices(test, candidates, ticket);
  ticket.all_gpus = devices_.size() > 1 && needs_all_gpus(test);

  for (size_t i = 0; i < ticket.devices.size(); ++i) {
    const auto budget = static_cast<double>(budgets_[ticket.devices[i]]);
    const double part =
        ticket.alone ? 1 : std::min(static_cast<double>(ticket.shares[i]) / budget, 1.0);
    load_[ticket.devices[i]] += part * cost_of(test);
  }
  return ticket;
}

void Placer::assign(const Test& test, int nth, size_t position, Ticket& ticket) const {
  const Demand need = demand(test, nth, position);
  ticket.devices.push_back(static_cast<std::int64_t>(position));
  ticket.shares.push_back(need.share);
  ticket.least.push_back(need.least);
  ticket.declared = std::max(ticket.declared, need.declared);
  const bool is_per_rank = test.needs.memory && !test.needs.memory->percent;
  ticket.process_limit = tolerated(need.declared / (is_per_rank ? ranks_on(test.needs, nth) : 1));
  ticket.spread = test.needs.gpus;
  ticket.alone |= need.alone;
  ticket.is_measured = need.is_measured;
  ticket.known = std::max(ticket.known, need.known);
  ticket.is_guess = need.is_guess;
  ticket.is_unknown = need.is_unknown;
}

void Placer::choose_devices(const Test& test, std::vector<size_t> candidates,
                            Ticket& ticket) const {
  const Needs& needs = test.needs;
  for (int nth = 0; nth < needs.gpus; ++nth) {
    // From best to worst: it fits now; it must wait, or takes a card that others mostly fill; its
    // ranks would shut each other out; it cannot fit.
    const auto rank = [&](size_t i) {
      const Device& device = devices_[i];
      const Demand need = demand(test, nth, i);
      if (need.too_small) return std::tuple(3, -static_cast<double>(device.total));
      const bool is_exclusive = device.mode == ComputeMode::exclusive;
      if (is_exclusive && ranks_on(needs, nth) > 1) return std::tuple(2, load_[i]);
      const Mib held = device.total - budgets_[i];
      const bool is_busy =
          need.share > budgets_[i] || (need.alone && held > (is_exclusive ? 64 : device.total / 2));
      return std::tuple(is_busy ? 1 : 0, load_[i]);
    };
    const auto best = std::min_element(candidates.begin(), candidates.end(),
                                       [&](size_t a, size_t b) { return rank(a) < rank(b); });
    if (const Demand need = demand(test, nth, *best); need.too_small) {
      ticket = refused(
          "gpu-too-small",
          "needs " + mib_text(need.share) + " (with " + count_of(ranks_on(needs, nth), "context") +
              " of " + mib_text(contexts_[*best]) + ") on " +
              (needs.gpus > 1 ? "each of " + count_of(needs.gpus, "GPU") : "one GPU") + ", and " +
              devices_[*best].label() + " has " + mib_text(devices_[*best].total));
      return;
    }
    assign(test, nth, *best, ticket);
    candidates.erase(best);
  }
  ticket.bind = !steers_itself(test);
  ticket.pooled = pooled_;
  ticket.deal_ranks = ticket.bind && needs.gpus > 1 && needs.ranks >= needs.gpus;
}

}  // namespace gpuguard
