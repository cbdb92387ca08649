#include "schedule/terms.hpp"

#include <algorithm>

namespace gpuguard {

Terms terms_for(const Job& job, const std::vector<Demand>& demands, Recourse recourse,
                const std::vector<Device>& devices, const Settings& settings) {
  const Placement& placement = job.placement;
  const Demand& first = demands.at(0);
  Terms terms;
  terms.claim.test = job.name;
  terms.claim.may_stop = recourse.may_rerun;
  terms.claim.is_sized = first.size > 0;
  terms.ranks = job.needs.ranks_on(0);
  terms.wait_limit = job.limits.wait;
  terms.is_wait_charged = job.limits.is_clock_foreign;
  terms.is_guess = first.is_guess;
  terms.is_alone_at_first_use = first.is_alone_at_first_use;
  terms.keeps_size = first.declared > 0;
  terms.shown_total = first.pool;
  if (placement.binding != Placement::Binding::narrow) terms.visible = placement.visible;

  const bool is_deferred =
      !first.claims_at_start() || claims_where_it_lands(placement, job.needs, first, recourse);
  for (size_t nth = 0; nth < demands.size(); ++nth) {
    const Demand& demand = demands[nth];
    const bool is_whole = demand.alone() && !is_deferred;
    const Mib whole = std::max<Mib>(devices[placement.choices[nth][0]].total, 1);
    terms.start.push_back({placement.choices[nth],
                           is_deferred ? 0
                           : is_whole  ? whole
                                       : demand.size,
                           is_deferred ? 0 : demand.least});
    terms.claim.alone |= demand.alone() && !demand.is_alone_at_first_use;
    if (!demand.alone() || demand.declared > 0)
      terms.expected = std::max(terms.expected, demand.size);
    terms.known = std::max(terms.known, demand.known);
    if (demand.pool > 0) terms.limit = std::max(terms.limit, tolerated(demand.size));
    if (settings.is_on("ENFORCE", false))
      terms.limit = std::max(terms.limit, tolerated(demand.declared));
  }
  terms.may_start_empty = recourse.is_counted && first.declared == 0 && !terms.claim.alone;
  return terms;
}

Terms terms_for_running_alone(const Job& job, const std::vector<Demand>& demands,
                              const std::vector<Device>& devices, const Settings& settings) {
  Terms terms = terms_for(job, demands, {}, devices, settings);
  terms.claim.alone = true;
  terms.is_alone_at_first_use = terms.may_start_empty = false;
  const bool is_narrow = job.placement.binding == Placement::Binding::narrow;
  if (!is_narrow) {
    terms.start = {{{job.placement.home}}};
    for (const Position position : job.placement.visible) {
      if (position != job.placement.home) terms.start.push_back({{position}});
    }
  }
  for (Wish& wish : terms.start) {
    wish.size = std::max<Mib>(devices[wish.choices[0]].total, 1);
    wish.least = 0;
  }
  // Outsiders on a device that it merely sees are no reason to wait.
  for (size_t i = 0; i < (is_narrow ? terms.start.size() : 1); ++i)
    terms.start[i].least = std::min<Mib>(devices[terms.start[i].choices[0]].total, 1);
  return terms;
}

}  // namespace gpuguard
