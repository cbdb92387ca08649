#include "ctest/knowledge.hpp"

#include <algorithm>

#include "exec/summary.hpp"
#include "gpu/detect.hpp"
#include "gpu/programs.hpp"
#include "util/system.hpp"

namespace gpuguard {

void learn_about_tests(TestList& list, const Run& run, std::vector<Record>& notices) {
  const std::string path = BudgetFile::path(run.settings, run.source_directory);
  if (!run.settings.text("BUDGETS").empty() && !is_file(path)) {
    notices.push_back(notice("gpu-budgets-missing", "",
                             "GPUGUARD_BUDGETS names " + path + ", which does not exist yet"));
  }
  const BudgetFile budgets = BudgetFile::load(path);
  Programs programs(run.configuration, run.search_path, run.build_directory,
                    list.build.has("uses_cuda"));
  std::map<std::pair<std::string, std::string>, Test*> by_name;
  for (Test& test : list.tests) {
    test.budget = budgets.find(test.name);
    programs.examine(test);
    by_name[{test.name, test.scope}] = &test;
  }

  const bool sees_every_test = real_path(".") == real_path(run.build_directory);
  const MeasurementStore store(run.build_directory);
  for (const Measurement& measurement : store.load(notices)) {
    const auto found = by_name.find({measurement.test, measurement.scope});
    if (found == by_name.end() ? !sees_every_test : found->second->program.empty()) continue;
    if (found != by_name.end() && found->second->fingerprint == measurement.fingerprint &&
        measurement.programs_stamp == measurement.stamp_programs()) {
      found->second->measurements[measurement.kind] = measurement;
    } else {
      store.drop(measurement);
    }
  }
}

void learn_about_devices(const TestList& list, Run& run) {
  for (const std::string& entry : words(list.build.text("contexts"), ";")) {
    const Strings parts = split(entry, ':');
    for (Device& device : run.devices) {
      if (device.source == Source::described || to_integer(parts[0]) != device.architecture)
        continue;
      device.measured_context =
          std::max(device.measured_context, to_integer(parts.back()).value_or(0));
    }
  }
  if (std::any_of(list.tests.begin(), list.tests.end(),
                  [](const Test& test) { return !test.needs.capabilities.empty(); })) {
    detect_capabilities(run.devices, run.settings);
  }
}

}  // namespace gpuguard
