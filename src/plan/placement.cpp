#include "plan/placement.hpp"

#include <algorithm>
#include <tuple>

namespace gpuguard {
namespace {

int ranks_on(const Needs& needs, int nth) {
  if (needs.ranks < needs.gpus) return needs.ranks;
  return needs.ranks / needs.gpus + (nth < needs.ranks % needs.gpus);
}

bool takes_whole_device(const Needs& needs) {
  return needs.exclusive || !needs.memory ||
         (needs.memory->percent && needs.memory->value == Size::whole);
}

// A test that selects devices itself, or that another resource scheme steers, is not bound.
bool steers_itself(const Test& test) {
  return test.own_environment("CUDA_VISIBLE_DEVICES") || test.has("RESOURCE_GROUPS");
}

double cost_of(const Test& test) {
  return std::max(to_number(test.property("COST")).value_or(1), 0.001);
}

}  // namespace

Mib share_on(const Needs& needs, int nth, const Device& device, Mib context) {
  const Mib ranks = ranks_on(needs, nth);
  const Size memory = needs.memory.value_or(Size{});
  if (!memory.percent) return ranks * (memory.value + context);
  // 100% means the device to itself, not every byte: a desktop would never give those up.
  const Mib part = memory.value == Size::whole ? 0 : device.total * memory.value / Size::whole;
  return std::max(part, ranks * context);
}

Placer::Placer(std::vector<Device> devices, std::vector<Mib> budgets, const Settings& settings,
               std::string why_none, bool may_pool)
    : devices_(std::move(devices)),
      budgets_(std::move(budgets)),
      load_(devices_.size()),
      why_none_(std::move(why_none)),
      pooled_(may_pool) {
  for (const Device& device : devices_) contexts_.push_back(context_cost(device, settings));
}

Mib Placer::share(const Needs& needs, int nth, size_t position) const {
  return share_on(needs, nth, devices_[position], contexts_[position]);
}

// A pool balances the devices as tests end, but cannot grant distinct devices or tell them apart.
bool Placer::can_pool(const std::vector<Test>& tests) const {
  if (devices_.size() < 2) return false;
  for (const Device& device : devices_) {
    if (device.total != devices_[0].total || device.mode != devices_[0].mode ||
        device.architecture != devices_[0].architecture) {
      return false;
    }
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
    const Needs& needs = tests[i].needs;
    Mib size = 0;
    if (!devices_.empty())
      size = takes_whole_device(needs) ? devices_[0].total : share(needs, 0, 0);
    order.emplace_back(-static_cast<double>(size) * needs.gpus * cost_of(tests[i]), i);
  }
  std::sort(order.begin(), order.end());
  std::vector<Ticket> tickets(tests.size());
  for (const auto& entry : order) tickets[entry.second] = place_one(tests[entry.second]);
  return tickets;
}

Ticket Placer::place_one(const Test& test) {
  Ticket ticket;
  ticket.test = test.name;
  const auto own_mask = test.own_environment("CUDA_VISIBLE_DEVICES");
  if (!test.needs.gpu || (own_mask && is_one_of(*own_mask, {"", "-1"}))) return ticket;
  if (devices_.empty()) {
    ticket.refusal = "gpu-not-found";
    ticket.reason =
        "needs " + count_of(test.needs.gpus, "GPU") + ", and there is none: " + why_none_;
    return ticket;
  }

  if (steers_itself(test)) {
    std::vector<size_t> positions;
    const Strings entries = words(own_mask.value_or(""), ", ");
    for (size_t i = 0; i < devices_.size(); ++i) {
      for (const std::string& entry : entries) {
        if (entry == devices_[i].token ||
            (entry.size() > 4 && starts_with(devices_[i].id, entry))) {
          positions.push_back(i);
          break;
        }
      }
    }
    follow_test(test, positions, ticket);
  } else {
    choose_devices(test, ticket);
  }

  ticket.alone = takes_whole_device(test.needs);
  for (const std::int64_t position : ticket.devices) {
    ticket.alone |=
        devices_[position].mode == ComputeMode::exclusive || devices_[position].total == 0;
  }
  for (size_t i = 0; i < ticket.devices.size(); ++i) {
    const auto budget = static_cast<double>(budgets_[ticket.devices[i]]);
    const double part =
        ticket.alone ? 1 : std::min(static_cast<double>(ticket.shares[i]) / budget, 1.0);
    load_[ticket.devices[i]] += part * cost_of(test);
  }
  return ticket;
}

// Reserves wherever the test may land: on `positions`, or on every device if those are unknown.
void Placer::follow_test(const Test& test, const std::vector<size_t>& positions,
                         Ticket& ticket) const {
  for (size_t position = 0; position < devices_.size(); ++position) {
    if (!positions.empty() && std::count(positions.begin(), positions.end(), position) == 0)
      continue;
    ticket.devices.push_back(static_cast<std::int64_t>(position));
    ticket.shares.push_back(std::min(share(test.needs, 0, position), devices_[position].total));
  }
}

void Placer::choose_devices(const Test& test, Ticket& ticket) const {
  const Needs& needs = test.needs;
  // A process sees only one MIG slice, so slices cannot make up a set of GPUs.
  std::vector<size_t> candidates;
  for (size_t i = 0; i < devices_.size(); ++i) {
    if (needs.gpus == 1 || !devices_[i].mig) candidates.push_back(i);
  }
  if (candidates.size() < static_cast<size_t>(needs.gpus)) {
    ticket.refusal = "gpu-not-found";
    ticket.reason = "needs " + count_of(needs.gpus, "GPU") + ", and there " +
                    (candidates.size() == 1 ? "is 1" : "are " + std::to_string(candidates.size())) +
                    (candidates.size() < devices_.size() ? ", not counting MIG slices" : "");
    return;
  }

  for (int nth = 0; nth < needs.gpus; ++nth) {
    // Best is a device where the test fits now; then one where it will fit; then the largest.
    const auto rank = [&](size_t i) {
      const Mib need = share(needs, nth, i);
      const bool too_small = devices_[i].total > 0 && need > devices_[i].total;
      return std::tuple(too_small ? 2 : need > budgets_[i],
                        too_small ? -static_cast<double>(devices_[i].total) : load_[i]);
    };
    const auto best = std::min_element(candidates.begin(), candidates.end(),
                                       [&](size_t a, size_t b) { return rank(a) < rank(b); });
    const Device& device = devices_[*best];
    const Mib need = share(needs, nth, *best);
    if (std::get<0>(rank(*best)) == 2) {
      ticket.devices.clear();
      ticket.shares.clear();
      ticket.refusal = "gpu-too-small";
      ticket.reason = "needs " + mib_text(need) + " (with " +
                      count_of(ranks_on(needs, nth), "context") + " of " +
                      mib_text(contexts_[*best]) + ") on " +
                      (needs.gpus > 1 ? "each of " + count_of(needs.gpus, "GPU") : "one GPU") +
                      ", and " + device.label() + " has " + mib_text(device.total);
      return;
    }
    ticket.devices.push_back(static_cast<std::int64_t>(*best));
    ticket.shares.push_back(need);
    candidates.erase(best);
  }
  ticket.bind = true;
  ticket.pooled = pooled_;
}

}  // namespace gpuguard
