#include "admit/admission.hpp"

#include <algorithm>

namespace gpuguard {
namespace {

// Another run's test with an empty claim may well use no GPU, and may run for hours.
constexpr double patience_with_rivals = 60;

}  // namespace

Admission::Admission(const Machine& machine, const CounterLink& counter, Terms terms, Events events)
    : machine_(machine),
      counter_(counter),
      terms_(std::move(terms)),
      events_(std::move(events)),
      claimant_(machine, terms_.claim),
      free_memory_(claimant_),
      usage_(machine.devices, machine.monitor, counter, terms_.claim.pid) {
  if (!counter_.block()) return;
  counter_.block()->asks_at_exit = terms_.is_sampled_at_exit;
  for (Position i = 0; i < machine.devices.size(); ++i)
    counter_.block()->devices[i].shown_total = terms_.shown_total << 20;
}

double Admission::waited() const {
  return waited_ + (waiting_since_ ? monotonic_seconds() - *waiting_since_ : 0);
}

void Admission::end_wait() {
  waited_ = waited();
  waiting_since_ = victim_since_ = std::nullopt;
  held_back_.clear();
  claimant_.stop_waiting();
}

// The tests of its own run will end, however long they take, so that wait has no limit.
Reply Admission::ask(const std::vector<Wish>& wishes) {
  claimant_.heed_rivals(!terms_.is_wait_charged, !terms_.is_wait_charged &&
                                                     waited_for_rivals_ < patience_with_rivals &&
                                                     waited_for_others_ < terms_.wait_limit / 2);
  Reply reply = claimant_.ask(wishes, terms_.is_guess && has_waited_too_long());
  const double now = monotonic_seconds();
  const double step = waiting_since_ ? now - asked_at_ : 0;
  asked_at_ = now;
  if (reply.decision == Decision::grant) {
    end_wait();
    waited_for_others_ = 0;
    return reply;
  }
  if (!waiting_since_) waiting_since_ = now;
  if (reply.decision == Decision::behind_outsiders && !reply.is_behind_test &&
      claimant_.claim().has_started) {
    waited_for_outsiders_ += step;
  } else if (!reply.is_behind_own_run || terms_.is_wait_charged) {
    waited_for_others_ += step;
    if (reply.is_behind_rival) waited_for_rivals_ += step;
    is_behind_others_ = true;
    return reply;
  }
  is_behind_others_ = false;
  return reply;
}

void Admission::note_neighbours() {
  for (Position i = 0; i < machine_.devices.size(); ++i) {
    if (!claimant_.neighbours(i).empty()) usage_.note_company(i);
    if (!claimant_.may_have_company(i)) continue;
    may_have_had_company_ = true;
    // The counter is then a better guide than what appears on the card.
    if (!counter_.processes().empty()) usage_.doubt_being_alone(i);
  }
}

// Where NVML cannot tell whose memory is whose, what a claim does not own up to passes for an
// outsider's, and is counted twice.
void Admission::note_use() {
  std::vector<Mib> used;
  for (Position i = 0; i < machine_.devices.size(); ++i) used.push_back(usage_.now(i));
  untold_ += claimant_.set_used(used);
}

std::optional<Positions> Admission::try_to_start() {
  if (is_waiting() && !claimant_.has_news()) return std::nullopt;
  Reply reply = ask(terms_.start);
  if (terms_.is_guess && is_waiting() && has_waited_too_long()) reply = ask(terms_.start);
  if (reply.decision == Decision::behind_outsiders && terms_.may_start_empty) {
    for (Wish& wish : terms_.start) wish.size = wish.least = 0;
    reply = ask(terms_.start);
  }
  if (reply.decision != Decision::grant) return std::nullopt;
  note_neighbours();
  for (const Position position : terms_.visible) usage_.watch(position);
  for (const Position position : reply.positions) {
    usage_.watch(position);
    if (claimant_.claim().alone) usage_.note_alone(position);
  }
  set_allowances();
  return reply.positions;
}

// A size covers the test's contexts as they are. Without one, they are taken to grow, as they do
// when a library starts up.
Mib Admission::context() const {
  const Mib usual =
      context_cost(machine_.devices[terms_.start.at(0).choices.at(0)], machine_.settings);
  const bool is_sized = terms_.expected > 0 && !has_outgrown_;
  if (first_context_ == 0)
    return is_sized ? std::min(usual, terms_.expected / terms_.ranks) : usual;
  return is_sized || is_tight_ ? first_context_
                               : std::clamp(usual, first_context_, first_context_ * 13 / 10);
}

void Admission::set_allowances() {
  for (Position i = 0; counter_.block() && i < machine_.devices.size(); ++i) {
    CounterBlock::Device& device = counter_.block()->devices[i];
    const Mib most =
        terms_.limit > 0 ? std::min(claimant_.held(i), terms_.limit) : claimant_.held(i);
    device.allowance = std::max<Mib>(most - overhead(i), 0) << 20;
  }
}

// Gives back what it holds and does not use. No process can take more while that is worked out.
void Admission::shrink(Mib floor) {
  std::vector<Mib> sizes;
  for (Position i = 0; i < machine_.devices.size(); ++i) {
    counter_.block()->devices[i].allowance = 0;
    sizes.push_back(std::max(need(i), floor));
  }
  claimant_.shrink_to(sizes);
  set_allowances();
}

// Contexts may prove smaller than was claimed for them.
void Admission::learn_context() {
  first_context_ = usage_.context();
  if (terms_.expected == 0 && !claimant_.claim().alone) shrink(terms_.ranks * context());
}

void Admission::sample_own_use() {
  // What a new neighbour holds must not be put down to this test.
  if (usage_.relies_on_being_alone()) {
    claimant_.refresh();
    note_neighbours();
  }
  usage_.sample();
  sampled_at_ = monotonic_seconds();
}

void Admission::sample() {
  if (monotonic_seconds() < doubtful_until_) return;
  counter_.forget_the_dead();
  sample_own_use();
  note_use();
  untold_ = 0;
  claimant_.refresh();
  note_neighbours();
  // Between the GPU steps of a script, its memory is free for others.
  const bool is_idle = has_seen_context_ && counter_.processes().empty() && !usage_.has_uncounted();
  if (is_idle && !terms_.keeps_size && !claimant_.claim().alone) shrink();
  set_allowances();
}

void Admission::release(const std::vector<int>& survivors) {
  if (!survivors.empty()) {
    sample();
    // A server may not have taken its size yet.
    std::vector<Mib> sizes;
    for (Position i = 0; i < machine_.devices.size(); ++i) {
      const Mib size = terms_.keeps_size ? terms_.expected : 0;
      sizes.push_back(std::max(size, counter_.block() ? need(i) : usage_.now(i)));
    }
    claimant_.shrink_to(sizes);
  }
  claimant_.release(survivors);
}

}  // namespace gpuguard
