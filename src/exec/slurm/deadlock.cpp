#include "exec/slurm/deadlock.hpp"

namespace gpuguard {
namespace {

// For the news that a wait has ended to get from one node to another.
constexpr double seconds_for_news = 0.5;

bool waits_for_claims(const Claim& claim) { return claim.is_waiting() && !claim.is_stuck; }

}  // namespace

std::int64_t precedence_of(std::int64_t started, bool may_stop) {
  constexpr std::int64_t past_any_time = std::int64_t{1} << 56;
  return started + (may_stop ? past_any_time : 0);
}

bool is_stalled(const Claim& mine, const std::vector<Claim>& others) {
  for (const Claim& other : others) {
    if (waits_for_claims(other) || other.elsewhere != Claim::Elsewhere::runs) continue;
    for (const Claim::Part& part : mine.parts) {
      const Claim::Part* theirs = other.part_on(part.device);
      if (part.wanted > 0 && theirs && theirs->held > 0) return false;
    }
  }
  return waits_for_claims(mine);
}

std::optional<double> patience_across_nodes(const Claim& mine, const std::vector<Claim>& others) {
  if (mine.precedence == 0 || !is_stalled(mine, others)) return std::nullopt;
  bool has_senior = false;
  int juniors = 0;
  for (const Claim& other : others) {
    if (!other.holds_memory()) continue;
    const bool is_stalled_elsewhere = other.elsewhere == Claim::Elsewhere::is_stalled;
    has_senior |= other.precedence <= mine.precedence && is_stalled_elsewhere;
    juniors += other.precedence > mine.precedence && (is_stalled_elsewhere || other.is_waiting());
  }
  if (!has_senior) return std::nullopt;
  return seconds_for_news * (1 + 3 * juniors);
}

}  // namespace gpuguard
