#include "ctest/test_list.hpp"

#include <algorithm>

#include "model/command.hpp"

namespace gpuguard {
namespace {

// A test's declarations stand end to end, and a later field replaces an earlier one.
Needs parse_needs(const std::string& text, const Strings& command) {
  const Record fields = Record::parse(text);
  Needs needs;
  needs.declared = fields.flag("declared");
  needs.gpu = fields.text("gpu") != "0";
  needs.mps = !fields.flag("no_mps");
  needs.capabilities = words(fields.text("requires"), ":");
  needs.exclusive = fields.flag("exclusive");
  needs.gpus = std::max(1, static_cast<int>(fields.integer("gpus")));
  needs.ranks = fields.has("ranks") ? static_cast<int>(fields.integer("ranks"))
                                    : launched_ranks(command).value_or(1);
  if (const std::string memory = fields.text("memory"); !memory.empty()) {
    const bool percent = ends_with(memory, "%");
    needs.memory = {to_integer(memory.substr(0, memory.size() - percent)).value_or(0), percent};
  }
  return needs;
}

}  // namespace

std::string Test::property(const std::string& key) const {
  return has(key) ? properties.at(key).back() : "";
}

std::string Test::working_directory() const {
  const std::string chosen = property("WORKING_DIRECTORY");
  if (chosen.empty()) return directory;
  return chosen[0] == '/' ? chosen : directory + "/" + chosen;
}

std::optional<std::string> Test::own_environment(const std::string& variable) const {
  std::optional<std::string> value;
  for (const auto& [key, prefix] : {std::pair{"ENVIRONMENT", variable + "="},
                                    std::pair{"ENVIRONMENT_MODIFICATION", variable + "=set:"}}) {
    if (!has(key)) continue;
    for (const std::string& entry : split(join(properties.at(key), ";"), ';')) {
      if (starts_with(entry, prefix)) value = entry.substr(prefix.size());
    }
  }
  // As in `cmake -E env NAME=value program`.
  for (const std::string& word : command) {
    if (starts_with(word, variable + "=") && !contains(word, " "))
      value = word.substr(variable.size() + 1);
  }
  return value;
}

TestList parse_test_list(const std::string& text) {
  TestList list;
  std::map<std::string, std::vector<size_t>> by_name;
  for (const std::string& entry : split(text, '\x1e')) {
    const Strings fields = split(entry, '\x1f');
    if (fields.size() < 3) continue;
    if (fields[0] == "setting") {
      list.settings.set(fields[1], trim(fields[2]));
    } else if (fields[0] == "build") {
      list.build.set(fields[1], fields[2]);
    } else if (fields[0] == "test" && fields.size() > 5) {
      Test test;
      test.name = fields[1];
      test.directory = fields[2];
      test.scope = fields[3];
      test.shares_scope = Record::parse(fields[4]).flag("shares_command");
      test.command.assign(fields.begin() + 5, fields.end());
      test.needs = parse_needs(fields[4], test.command);
      std::vector<size_t>& namesakes = by_name[test.name];
      namesakes.push_back(list.tests.size());
      list.tests.push_back(std::move(test));
      for (const size_t index : namesakes) list.tests[index].name_is_shared = namesakes.size() > 1;
    } else if (fields[0] == "properties") {
      const auto keyword = std::find(fields.begin() + 1, fields.end(), "PROPERTIES");
      for (auto i = static_cast<size_t>(keyword - fields.begin()) + 1; i + 1 < fields.size();
           i += 2) {
        if (fields[i] == "_BACKTRACE_TRIPLES" || fields[i + 1].empty()) continue;
        list.foreign_resources |=
            is_one_of(fields[i], {"RESOURCE_GROUPS", "GENERATED_RESOURCE_SPEC_FILE"});
        for (auto name = fields.begin() + 1; name != keyword; ++name) {
          const auto found = by_name.find(*name);
          if (found == by_name.end()) continue;
          for (const size_t index : found->second)
            list.tests[index].properties[fields[i]].push_back(fields[i + 1]);
        }
      }
    }
  }
  return list;
}

}  // namespace gpuguard
