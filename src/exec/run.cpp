#include "exec/run.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <tuple>

#include "util/error.hpp"
#include "util/system.hpp"

namespace gpuguard {
namespace {

constexpr size_t runs_kept = 4;

void remove_scratch_of(const std::string& directory) {
  try {
    Run::load(directory).remove_scratch();
  } catch (const Error&) {
    // It ended before it was planned.
  }
}

void remove_old_runs(const std::string& runs) {
  std::vector<std::pair<time_t, std::string>> ended;
  const std::string prefix = host_name() + "-";
  for (const std::string& name : list_directory(runs)) {
    const auto pid =
        starts_with(name, prefix) ? to_integer(name.substr(prefix.size())) : std::nullopt;
    if (!pid || kill(static_cast<pid_t>(*pid), 0) == 0 || errno != ESRCH) continue;
    const std::string path = runs + "/" + name;
    remove_scratch_of(path);
    struct stat journal {};
    if (stat((path + "/journal").c_str(), &journal) == 0) {
      ended.emplace_back(journal.st_mtime, path);
    } else {
      remove_tree(path);  // a listing such as ctest -N, which ran nothing
    }
  }
  std::sort(ended.rbegin(), ended.rend());
  for (size_t i = runs_kept; i < ended.size(); ++i) remove_tree(ended[i].second);
}

}  // namespace

void Run::save() const {
  Record head;
  head.set("format", 1).set("configuration", configuration).set("path", search_path);
  head.set("settings", settings.values().str()).set("own_spec", own_spec);
  head.set("workarounds", join(workarounds, "\n")).set("jobs", jobs).set("cuda", driver);
  head.set("ctest", ctest)
      .set("scratch", scratch)
      .set("mps", static_cast<int>(mps))
      .set("mps_control", mps_control);
  head.set("source", source_directory).set("build", build_directory).set("driver", driver_path);
  std::string text = head.str() + "\n";
  for (const Device& device : devices) text += device.record().str() + "\n";
  replace_file(directory + "/run", text);
}

Run Run::load(const std::string& directory) {
  const auto records = Record::parse_lines(read_file(directory + "/run").value_or(""));
  if (records.empty() || records[0].integer("format") != 1) {
    throw Error("cannot read " + directory + "/run, which ctest wrote when it started");
  }
  Run run;
  run.directory = directory;
  run.ctest = static_cast<int>(records[0].integer("ctest"));
  run.jobs = static_cast<int>(records[0].integer("jobs"));
  run.driver = static_cast<int>(records[0].integer("cuda"));
  run.workarounds = words(records[0].text("workarounds"), "\n");
  run.scratch = records[0].text("scratch");
  run.mps = static_cast<Mps>(records[0].integer("mps"));
  run.mps_control = records[0].text("mps_control");
  run.source_directory = records[0].text("source");
  run.build_directory = records[0].text("build");
  run.driver_path = records[0].text("driver");
  run.configuration = records[0].text("configuration");
  run.search_path = records[0].text("path");
  run.settings = Settings(Record::parse(records[0].text("settings")));
  run.own_spec = records[0].flag("own_spec");
  for (size_t i = 1; i < records.size(); ++i) run.devices.push_back(Device::from(records[i]));
  return run;
}

void Run::remove_scratch() const {
  if (starts_with(base_name(scratch), "gpuguard.")) remove_tree(scratch);
}

void Run::note(Record event) const {
  const Descriptor journal(
      open((directory + "/journal").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (journal) write_all(journal.get(), event.set_seconds("time", wall_seconds()).str() + "\n");
}

std::vector<Record> read_journal(const std::string& directory) {
  return Record::parse_lines(read_file(directory + "/journal").value_or(""));
}

Run latest_run(const std::string& build) {
  const std::string runs = build + "/gpuguard/runs/";
  std::tuple<time_t, long, std::string> latest;
  for (const std::string& name : list_directory(runs)) {
    struct stat journal {};
    if (stat((runs + name + "/journal").c_str(), &journal) != 0) continue;
    latest = std::max(latest, std::tuple(journal.st_mtim.tv_sec, journal.st_mtim.tv_nsec, name));
  }
  if (std::get<2>(latest).empty()) {
    throw Error("no guarded test has run in '" + build +
                "': name the top build directory, after running ctest there");
  }
  Run run = Run::load(runs + std::get<2>(latest));
  run.build_directory = build;  // it may have been moved
  return run;
}

std::string run_directory(const std::string& runs, int pid) {
  return runs + "/" + host_name() + "-" + std::to_string(pid);
}

std::string begin_run(const std::string& runs, int pid) {
  remove_old_runs(runs);
  std::string directory = run_directory(runs, pid);
  remove_scratch_of(directory);  // a script can start several runs in one process
  remove_tree(directory);
  if (!make_directories(directory) || access(directory.c_str(), W_OK) != 0) {
    throw system_error("cannot write to " + directory);
  }
  return directory;
}

}  // namespace gpuguard
