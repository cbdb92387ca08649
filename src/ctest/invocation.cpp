#include "ctest/invocation.hpp"

#include <algorithm>

#include "util/system.hpp"

namespace gpuguard {
namespace {

// Whether a file mentions `word`, or includes files that might.
bool may_mention(const std::string& text, const std::string& word) {
  return contains(lower(text), word) || contains(lower(text), "include(") ||
         contains(text, "\"include\":") || contains(lower(text), "include (");
}

bool preset_may_have_spec(const std::string& source) {
  const auto shared = read_file(source + "/CMakePresets.json");
  const auto own = read_file(source + "/CMakeUserPresets.json");
  return (!shared && !own) ||
         may_mention(shared.value_or("") + own.value_or(""), "resourcespecfile");
}

bool script_may_have_spec(const std::string& argument) {
  std::string path = argument.substr(0, argument.find(','));
  // ctest has left the directory in which it was started.
  if (!starts_with(path, "/")) path = environment("PWD").value_or(".") + "/" + path;
  const auto script = read_file(path);
  return !script || may_mention(*script, "resource_spec_file") || contains(*script, "PRESET");
}

}  // namespace

Invocation read_invocation(const Strings& arguments, const std::string& source_directory,
                           bool has_open_level) {
  Invocation invocation;
  bool is_scripted = false;
  bool shows_properties = false;
  std::optional<std::string> jobs = environment("CTEST_PARALLEL_LEVEL");
  for (size_t i = 1; i < arguments.size() && arguments[i] != "--"; ++i) {
    const size_t equals = arguments[i].find('=');
    const std::string option = arguments[i].substr(0, equals);
    std::string value = i + 1 < arguments.size() ? arguments[i + 1] : "";
    if (equals != std::string::npos) value = arguments[i].substr(equals + 1);

    is_scripted |= starts_with(option, "-S") || starts_with(option, "--script") ||
                   is_one_of(option, {"--preset", "--overwrite"});
    if (is_one_of(option, {"-N", "--show-only", "--print-labels"})) {
      invocation.lists_only = true;
      shows_properties |= starts_with(value, "json");
    } else if (is_one_of(option, {"-V", "-VV", "--verbose", "--extra-verbose", "--debug"})) {
      shows_properties = true;
    } else if (option == "--resource-spec-file") {
      invocation.spec_file = value;
    } else if (starts_with(option, "-j") || option == "--parallel") {
      jobs = option.size() > 2 && option[1] == 'j' ? option.substr(2) : value;
    } else if (option == "--timeout") {
      invocation.timeout = to_number(value).value_or(0);
    } else if (option == "--preset") {
      invocation.may_have_spec |= preset_may_have_spec(source_directory);
    } else if (is_one_of(option, {"-S", "-SP", "-SR", "--script", "--script-new-process"})) {
      invocation.may_have_spec |= script_may_have_spec(value);
    } else if (starts_with(option, "-S")) {
      invocation.may_have_spec |= script_may_have_spec(option.substr(2));
    } else if (contains(option, "CTEST_RESOURCE_SPEC_FILE")) {
      invocation.may_have_spec = true;
    }
  }
  invocation.names_only = invocation.lists_only && !shows_properties && !is_scripted;
  const std::int64_t stated = jobs ? to_integer(*jobs).value_or(0) : 1;
  const long open_level = has_open_level ? std::max(sysconf(_SC_NPROCESSORS_ONLN), 2L) : 1;
  invocation.jobs =
      static_cast<int>(stated > 0 ? std::min<std::int64_t>(stated, 1 << 20) : open_level);
  const auto custom =
      read_file(is_file("CTestCustom.cmake") ? "CTestCustom.cmake" : "CTestCustom.ctest");
  invocation.has_summary = contains(custom.value_or(""), "gpuguard/summary.cmake");
  // include(CTest) writes a default here, which presets and scripts may override unseen.
  for (const std::string& line : split(read_file("DartConfiguration.tcl").value_or(""), '\n')) {
    if (invocation.timeout > 0 || is_scripted || !starts_with(line, "TimeOut:")) continue;
    invocation.timeout = to_number(trim(line.substr(8))).value_or(0);
  }
  return invocation;
}

}  // namespace gpuguard
