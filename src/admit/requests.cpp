#include <utility>

#include "admit/decision.hpp"
#include "util/ranges.hpp"

namespace gpuguard {
namespace {

using Answer = Actions::Answer;

bool has_neighbour(const Decision& d, Position position) {
  return has_any(d.seen.view->others,
                 [&](const Claim& other) { return other.part(d.memory(position)).taken() > 0; });
}

// The most that it might have of the card in a plain serial run.
Mib capacity_if_alone(const Decision& d, Position position) {
  const Room& room = d.seen.view->rooms.at(position);
  return room.capacity + std::max(room.within_claims, room.since_run_began) -
         met_serially_on(d.memory(position), d.claim, *d.seen.view);
}

// Unguarded programs have come since it was promised this memory. A test that is alone has been
// promised no amount, and may only be probing for room.
bool is_promise_broken(const Decision& d, const Request& request) {
  const Mib least = d.footprint.least(request);
  return !d.claim.is_alone() && least <= d.held(request.position) &&
         least > d.seen.view->rooms.at(request.position).capacity;
}

// A call that others have robbed of its memory waits for them, and is then made again.
void settle_refusal(Decision& d, Request request) {
  if (!d.has_exact_view() || d.seen.view->rooms.count(request.position) == 0)
    return d.ask_for_look(Look::exactly, {request.position});
  const bool was_expected = std::exchange(d.state.left_to_driver, {}) == request.process;
  const bool can_repeat = request.kind == Request::Kind::refused_for_now && !was_expected;
  // The neighbour may have gone since the driver's answer. After repeats, that is no excuse.
  const bool has_been_repeated =
      request.kind == Request::Kind::refused && d.state.history.repeats > 0;
  const bool may_be_robbed =
      has_been_repeated ? has_neighbour(d, request.position) : d.seen.view->has_had_company;
  const bool is_due_to_tests =
      may_be_robbed && d.footprint.least(request) <= capacity_if_alone(d, request.position);
  d.state.unsettled_until = 0;
  if (can_repeat && (is_due_to_tests || is_promise_broken(d, request))) {
    ++d.state.history.repeats;
    d.actions.answers.emplace_back(request, Answer::hold_to_repeat);
    request.kind = request.bytes > 0 ? Request::Kind::memory : Request::Kind::context;
    request.is_repeat = true;
    d.pending.push_back(request);
  } else {
    d.actions.shortages.push_back({request.position, to_mib(request.bytes), is_due_to_tests});
    d.actions.answers.emplace_back(request, Answer::go);
  }
}

void settle_request(Decision& d, const Request& request) {
  const Position position = request.position;
  const Mib least = d.footprint.least(request);
  // A context that has not been seen yet counts towards a limit in full.
  const Mib unseen =
      d.seen.context > 0 ? 0 : d.seen.holdings[position].contexts * d.footprint.context();
  const bool is_covered = d.footprint.need(position, {request}) <= d.held(position) ||
                          (d.claim.is_alone() && d.held(position) > 0);
  if (d.seen.is_told_to_end) {
    d.actions.answers.emplace_back(request, Answer::refuse);  // so that it can end
    return;
  }
  if (request.is_repeat || d.claim.phase == Claim::Phase::parked || d.now < d.state.unsettled_until)
    return d.pending.push_back(request);

  if (d.policy.limit > 0 && least + unseen > d.policy.limit) {
    d.state.history.over_limit = std::max(d.state.history.over_limit, least + unseen);
    d.actions.answers.emplace_back(request, Answer::refuse);
  } else if (least > d.policy.cards[position].total) {
    d.leave_to_driver(request);
  } else if (is_covered) {
    d.let_through(request);
  } else {
    d.pending.push_back(request);
  }
}

}  // namespace

void answer_what_needs_no_more(Decision& d) {
  for (const Request& request : d.seen.requests) {
    request.is_refusal() ? settle_refusal(d, request) : settle_request(d, request);
  }
  std::stable_sort(d.pending.begin(), d.pending.end(),
                   [](const Request& a, const Request& b) { return a.bytes < b.bytes; });
}

}  // namespace gpuguard
