#include "exec/mps_client.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "exec/journal.hpp"
#include "exec/mps_service.hpp"
#include "gpu/mps_limit.hpp"
#include "model/work_queues.hpp"
#include "util/processes.hpp"
#include "util/ranges.hpp"
#include "util/subprocess.hpp"
#include "util/system.hpp"

namespace gpuguard {
namespace {

constexpr const char* torn_down = "to be torn down";
// Bytes that hold all that the server says of a fault and of its clients' ends.
constexpr off_t recent_log = 64 << 10;
// Most clients that a fault has hit end within this time.
constexpr double seconds_to_recover = 3;

// All zeros if there is no such file.
struct stat status_of(const std::string& path) {
  struct stat status {};
  stat(path.c_str(), &status);
  return status;
}

}  // namespace

// Under a site's daemon a test is a client unguarded too, so it stays one unless it says otherwise.
int mps_clients(const Job& job, const Command& command, const Run& run, bool is_unfit) {
  const Placement& placement = job.placement;
  if ((run.mps != Mps::own && run.mps != Mps::site) || placement.visible.empty()) return 0;
  const int clients = job.needs.ranks_on(0);
  if (run.is_mps_forced) return clients;
  if (!job.needs.mps || command.uses_cuda_tool) return 0;
  // The server would renumber a device list of the test's own.
  const bool keeps_numbering =
      placement.binding != Placement::Binding::none || !environment("CUDA_VISIBLE_DEVICES");
  // A neighbour's fault could fail it for good.
  const bool is_exposed = !job.may_rerun;
  const bool suits =
      !is_unfit && !job.nests_kernels && !is_exposed && keeps_numbering &&
      clients <= mps_client_limit(run.devices[placement.home].architecture, run.driver);
  return suits || run.mps == Mps::site ? clients : 0;
}

MpsClient::MpsClient(const Run& run, const CounterLink& counter, int clients)
    : run_(run), counter_(counter), clients_(clients) {
  if (run.mps != Mps::own && run.mps != Mps::site) return;
  if (!is_active()) {
    // With no daemon behind its pipe directory, a process runs as usual.
    if (run.mps == Mps::site) set_environment("CUDA_MPS_PIPE_DIRECTORY", run.directory + "/no-mps");
    return;
  }
  log_ = (run.mps == Mps::own
              ? private_mps_logs(run)
              : environment("CUDA_MPS_LOG_DIRECTORY").value_or("/var/log/nvidia-mps")) +
         "/server.log";
}

// After a fault the server refuses new clients, with error 807, until all that it hit have gone.
bool MpsClient::await_recovery(double limit) {
  const struct stat log = status_of(log_);
  log_start_ = std::max<off_t>(log.st_size - recent_log, 0);
  const std::vector<std::int64_t> doomed = clients_logged_as(torn_down);
  const auto is_there = [](std::int64_t pid) { return is_running(static_cast<int>(pid)); };
  // So a client that lingers does not cost every later test the same wait.
  const double silence = std::max(wall_seconds() - static_cast<double>(log.st_mtime + 1), 0.0);
  return wait_until([&] { return !has_any(doomed, is_there); }, limit - silence, 0.02);
}

void MpsClient::enter(bool is_gpu_test, bool is_clock_foreign) {
  if (is_private()) {
    const bool awaits_server = is_gpu_test && !is_clock_foreign;
    const std::optional<std::string> pipes = join_private_mps(run_);
    const bool is_ready = pipes && await_recovery(awaits_server ? seconds_to_recover : 0);
    if (pipes && !is_ready && awaits_server) {
      note(run_, {"gpu-mps-unavailable", "",
                  "some tests ran without MPS, because a client that a fault had hit was still "
                  "running, and its server then takes no new ones"});
    }
    if (!is_ready || is_private_mps_lost(run_)) clients_ = 0;
    if (!is_active()) return;
    set_environment("CUDA_MPS_PIPE_DIRECTORY", *pipes);
    // Two work queues are MPS's documented default, but a client that is told so starts sooner.
    set_default(work_queues_variable, "2");
  }
  if (is_active()) log_start_ = status_of(log_).st_size;
}

void MpsClient::attend() {
  if (!is_private()) return;
  const std::vector<int> starters = counter_.starters();
  has_begun_cuda_ |= !starters.empty();
  // Not one that is compiling its kernels, which can take minutes.
  const auto is_asleep = [](int pid) {
    return !starts_with(status_field(pid, "status", "State"), "R");
  };
  const double now = monotonic_seconds() - counter_.seconds_queued();
  const double step = now - std::exchange(attended_at_, now);
  if (starters_ != starters) {
    starters_ = starters;
    starters_slept_ = 0;
  } else if (has_any(starters, is_asleep)) {
    starters_slept_ += std::min(step, 2.0);  // more is time in which the run was suspended
  }
  is_lost_ |= is_private_mps_lost(run_) || starters_slept_ > run_.settings.probe_timeout();
}

void MpsClient::check_server() {
  if (is_private() && !is_lost_) is_lost_ = !counter_.starters().empty() || is_mps_silent(run_);
}

void MpsClient::limit_memory(Mib size, size_t devices) const {
  Strings limits;
  for (size_t i = 0; i < devices; ++i)
    limits.push_back(std::to_string(i) + "=" + std::to_string(size) + "M");
  if (is_active()) set_default("CUDA_MPS_PINNED_DEVICE_MEM_LIMIT", join(limits, ","));
}

// NVIDIA leaves it undefined what a client's death in the middle of its work does to the server, so
// a start is let finish first.
void MpsClient::end_contexts(bool is_to_be_killed) const {
  if (!is_active() || (is_private() && is_private_mps_lost(run_))) return;
  if (counter_.block() && is_to_be_killed) counter_.block()->is_ending = true;
  wait_until([&] { return counter_.starters().empty(); },
             std::min(run_.settings.probe_timeout(), 5.0));
  if (run_.mps_control.empty()) return;
  // After a heading, `ps` prints "<client pid> <context> <server pid> ..." for each context.
  const Strings contexts = split(capture({run_.mps_control}, "ps\n", 5).value_or(""), '\n');
  // Told to end one that it is tearing down after a fault, the server may keep that context for
  // ever. It then refuses all new clients, and in the end hangs.
  const std::vector<std::int64_t> doomed = clients_logged_as(torn_down);
  std::set<std::string> commands;
  for (const std::string& line : contexts) {
    const Strings fields = words(line);
    const auto pid = fields.size() > 2 ? to_integer(fields[0]) : std::nullopt;
    if (pid && descends_from(static_cast<int>(*pid), getpid()) && !is_among(*pid, doomed)) {
      commands.insert("terminate_client " + fields[2] + " " + fields[0] + "\n");
    }
  }
  if (!commands.empty())
    capture({run_.mps_control}, join({commands.begin(), commands.end()}, ""), 10);
}

// The lines after this one call every client that is torn down an error-triggering process.
std::vector<std::int64_t> MpsClient::faults() const {
  return clients_logged_as("encountered a fatal GPU error");
}

bool MpsClient::blames(const std::vector<std::int64_t>& pids) const {
  const std::vector<std::int64_t> blamed = faults();
  return std::find_first_of(blamed.begin(), blamed.end(), pids.begin(), pids.end()) != blamed.end();
}

// From lines like "Client {PID: 12, Context: 1} <event>".
std::vector<std::int64_t> MpsClient::clients_logged_as(const char* event) const {
  std::vector<std::int64_t> pids;
  const Descriptor log(is_active() ? open(log_.c_str(), O_RDONLY | O_CLOEXEC) : -1);
  if (!log || lseek(log.get(), log_start_, SEEK_SET) < 0) return pids;
  for (const std::string& line : split(read_all(log.get(), 16 << 20), '\n')) {
    if (!contains(line, "Client") || !contains(line, event)) continue;
    for (const std::string& word : words(line.substr(line.find("Client")), " :,.{}")) {
      if (!to_integer(word)) continue;
      pids.push_back(*to_integer(word));
      break;
    }
  }
  return pids;
}

}  // namespace gpuguard
