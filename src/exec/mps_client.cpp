#include "exec/mps_client.hpp"

#include <fcntl.h>

#include <algorithm>
#include <set>

#include "exec/mps_service.hpp"
#include "exec/summary.hpp"
#include "model/command.hpp"
#include "util/processes.hpp"
#include "util/subprocess.hpp"
#include "util/system.hpp"

namespace gpuguard {
namespace {

// MPS pays by making contexts cheaper and letting them run side by side, so it needs many.
constexpr std::int64_t contexts_worth_mps = 32;

}  // namespace

MpsClient::MpsClient(const Run& run, const Ticket& ticket, const Strings& command) : run_(run) {
  if (run.mps != Mps::own && run.mps != Mps::site) return;
  if (ticket.clients == 0 || uses_cuda_tool(command)) {
    // With no daemon behind its pipe directory, a process runs as usual.
    if (run.mps == Mps::site) set_environment("CUDA_MPS_PIPE_DIRECTORY", run.directory + "/no-mps");
    return;
  }
  std::string logs = environment("CUDA_MPS_LOG_DIRECTORY").value_or("/var/log/nvidia-mps");
  if (run.mps == Mps::own) {
    const auto pipes = join_private_mps(run);
    if (!pipes) return;
    set_environment("CUDA_MPS_PIPE_DIRECTORY", *pipes);
    logs = private_mps_logs(run);
    // Two work queues are MPS's documented default, but a client that is told so starts sooner.
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "2", 0);
  }
  is_active_ = true;
  log_ = logs + "/server.log";
  const Descriptor log(open(log_.c_str(), O_RDONLY | O_CLOEXEC));
  if (log) log_start_ = lseek(log.get(), 0, SEEK_END);

  if (ticket.process_limit > 0 && run.settings.is_on("ENFORCE", false) &&
      !environment("CUDA_MPS_PINNED_DEVICE_MEM_LIMIT")) {
    Strings limits;
    for (size_t i = 0; i < ticket.devices.size(); ++i) {
      limits.push_back(std::to_string(i) + "=" + std::to_string(ticket.process_limit) + "M");
    }
    set_environment("CUDA_MPS_PINNED_DEVICE_MEM_LIMIT", join(limits, ","));
  }
}

void MpsClient::end_contexts() const {
  if (!is_active_ || run_.mps_control.empty()) return;
  // After a heading, `ps` prints "<client pid> <context> <server pid> ..." for each context.
  std::set<std::string> commands;
  for (const std::string& line : split(capture({run_.mps_control}, "ps\n", 5).value_or(""), '\n')) {
    const Strings fields = words(line);
    const auto pid = fields.size() > 2 ? to_integer(fields[0]) : std::nullopt;
    if (pid && descends_from(static_cast<int>(*pid), getpid())) {
      commands.insert("terminate_client " + fields[2] + " " + fields[0] + "\n");
    }
  }
  if (!commands.empty())
    capture({run_.mps_control}, join({commands.begin(), commands.end()}, ""), 10);
}

std::vector<std::int64_t> MpsClient::faults() const {
  std::vector<std::int64_t> pids;
  const Descriptor log(is_active_ ? open(log_.c_str(), O_RDONLY | O_CLOEXEC) : -1);
  if (!log || lseek(log.get(), log_start_, SEEK_SET) < 0) return pids;
  // "Client {PID: 12, Context: 1} encountered a fatal GPU error." The lines after it call every
  // client that is torn down an error-triggering process, so only this one names the culprit.
  for (const std::string& line : split(read_all(log.get(), 16 << 20), '\n')) {
    if (!contains(line, "Client") || !contains(line, "encountered a fatal GPU error")) continue;
    for (const std::string& word : words(line.substr(line.find("Client")), " :,.{}")) {
      if (!to_integer(word)) continue;
      pids.push_back(*to_integer(word));
      break;
    }
  }
  return pids;
}

std::vector<Record> mps_notices(const Run& run, const std::vector<Record>& journal) {
  std::map<std::int64_t, std::string> owners;
  std::int64_t contexts = 0;
  for (const Record& event : journal) {
    for (const std::int64_t pid : event.list("processes")) owners[pid] = event.text("test");
    contexts += static_cast<std::int64_t>(event.list("processes").size());
  }
  std::vector<Record> notices;
  for (const Record& event : journal) {
    const std::string test = event.text("test");
    for (const std::int64_t pid : event.list("faults")) {
      const std::string culprit =
          owners.count(pid) ? "test " + owners[pid] : "process " + std::to_string(pid);
      if (owners.count(pid) && owners[pid] == test) {
        notices.push_back(notice("gpu-mps-fault", test,
                                 "had a fatal GPU fault, which under MPS reaches its neighbours; "
                                 "NO_MPS keeps it apart"));
      } else if (!event.flag("succeeded")) {
        notices.push_back(
            notice("gpu-mps-victim", test,
                   "failed after a fatal GPU fault in " + culprit + ", and is probably sound"));
      }
    }
  }
  if (run.mps == Mps::possible && run.settings.text("MPS").empty() &&
      contexts >= contexts_worth_mps) {
    notices.push_back(notice("gpu-mps-off", "",
                             std::to_string(contexts) +
                                 " processes took turns on the GPU; GPUGUARD_MPS=ON runs them "
                                 "side by side, which is often several times faster"));
  }
  return notices;
}

}  // namespace gpuguard
