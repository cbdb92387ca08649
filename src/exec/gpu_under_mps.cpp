// An attempt as a client of MPS: whether the server may have decided it, and how it is ended.
#include <algorithm>

#include "exec/gpu_use.hpp"
#include "exec/mps_service.hpp"
#include "util/processes.hpp"

namespace gpuguard {
namespace {

Evidence mps_evidence(const std::string& text) { return {true, "under MPS, " + text}; }

// Not one that is compiling its kernels, which can take minutes.
bool is_asleep(int pid) { return !starts_with(status_field(pid, "status", "State"), "R"); }

}  // namespace

// A test that may use no GPU does not wait for the server, and nor does one whose clock runs on.
void GpuUse::enter_mps() {
  const bool may_wait = !job_.limits.is_clock_foreign;
  mps_.enter(may_wait && job_.is_gpu_test);
  if (counter_.block()) counter_.block()->may_queue = may_wait && mps_.is_private();
  Claimant& claimant = admission_.claimant();
  if (!mps_.is_active() && std::exchange(claimant.claim().clients, 0) > 0) claimant.refresh();
}

void GpuUse::note_mps() {
  if (!mps_.is_active()) return;
  mps_faults_ = mps_.faults();
  is_mps_lost_ = mps_.is_lost();
  const std::vector<int> starters = counter_.starters();
  has_begun_cuda_ |= !starters.empty();
  const double now = monotonic_seconds() - seconds_queued();
  const double step = now - std::exchange(starters_noted_at_, now);
  if (std::exchange(starters_, starters) != starters) {
    starters_slept_ = 0;
  } else if (std::any_of(starters.begin(), starters.end(), is_asleep)) {
    starters_slept_ += std::min(step, 2.0);  // more is time in which the run was suspended
  }
}

bool GpuUse::may_be_mps_client() const {
  return has_used_gpu() || has_begun_cuda_ || job_.is_gpu_test;
}

bool GpuUse::is_mps_culprit() const {
  const std::vector<std::int64_t> own = admission_.usage().processes();
  if (mps_faults_.empty()) return counter_.block() && counter_.block()->fault != 0;
  return std::find_first_of(mps_faults_.begin(), mps_faults_.end(), own.begin(), own.end()) !=
         mps_faults_.end();
}

std::optional<Evidence> GpuUse::evidence_of_mps() const {
  if (!mps_.is_private()) return std::nullopt;
  if (const int error = counter_.block() ? counter_.block()->mps_error.load() : 0)
    return mps_evidence("the driver gave it error " + std::to_string(error));
  if (!mps_faults_.empty() && may_be_mps_client())
    return mps_evidence(is_mps_culprit() ? "it had a GPU fault" : "another client had a GPU fault");
  // An MPI launcher connects to the server too, as it looks for devices.
  if (is_mps_lost_ && (may_be_mps_client() || command_.mpiexec))
    return mps_evidence("the server stopped answering");
  if (starters_slept_ > run_.settings.probe_timeout()) return mps_evidence("CUDA did not start");
  return std::nullopt;
}

std::optional<Evidence> GpuUse::evidence_of_mps_at_end(const Clues& clues) const {
  if (!mps_.is_private()) return std::nullopt;
  // The server's log may lag, and a test may have failed before it could be seen.
  if (counter_.block() && counter_.block()->fault != 0) return mps_evidence("it had a GPU fault");
  if (!mps_faults_.empty() && (!counter_.block() || is_mps_culprit()))
    return mps_evidence("another client had a GPU fault");
  if (is_unseen() && clues.has(Clue::mps_refusal))
    return mps_evidence("it printed an error that only MPS gives");
  return std::nullopt;
}

std::optional<Evidence> GpuUse::evidence_of_stalling() const {
  if (!mps_.is_private() || !job_.may_rerun) return std::nullopt;
  if (!counter_.starters().empty()) return mps_evidence("CUDA did not start");
  if ((may_be_mps_client() || command_.mpiexec) && is_mps_silent(run_))
    return mps_evidence("the server stopped answering");
  return std::nullopt;
}

// Whatever a victim prints is a symptom of another process's fault.
std::optional<Explanation> GpuUse::mps_victim() const {
  if (mps_faults_.empty() || is_mps_culprit()) return std::nullopt;
  return Explanation{"gpu-mps-victim",
                     "another client of the MPS server had a fatal GPU fault while this test ran.",
                     {"the server's log names process " + std::to_string(mps_faults_[0])},
                     "Run it again. The summary after the run names the test that the log blames."};
}

// NVIDIA leaves it undefined what a client's death in the middle of its work does to the server, so
// a start is let finish first.
void GpuUse::end_contexts(bool is_to_be_killed) const {
  if (!mps_.is_active() || mps_.is_lost()) return;
  if (counter_.block() && is_to_be_killed) counter_.block()->is_ending = true;
  const double deadline = monotonic_seconds() + std::min(run_.settings.probe_timeout(), 5.0);
  while (!counter_.starters().empty() && monotonic_seconds() < deadline) sleep_seconds(0.005);
  mps_.end_contexts();
}

}  // namespace gpuguard
