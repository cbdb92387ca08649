// `gpuguard doctor`: the modules' checks, run on a small project of GpuGuard's own.
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "util/error.hpp"
#include "util/subprocess.hpp"
#include "util/system.hpp"

namespace gpuguard {
namespace {

std::string doctor_script() {
  const std::string program = real_path("/proc/self/exe");
  const std::string directory = program.substr(0, program.rfind('/') + 1);
  // A build leaves this note beside the program; an installation has the modules near it.
  const auto source = read_file(directory + "source-home.txt");
  const std::string home = source ? trim(*source) : directory + GPUGUARD_HOME_FROM_PROGRAM;
  std::string script = home + "/cmake/doctor/run.cmake";
  if (!is_file(script)) throw Error("doctor cannot find GpuGuard's CMake modules in " + home);
  return script;
}

}  // namespace

int doctor_command(const Strings& arguments) {
  Strings definitions;
  Strings rest;
  for (const std::string& argument : arguments)
    (starts_with(argument, "-D") ? definitions : rest).push_back(argument);
  const Options options =
      parse_options(rest, {"--json", "--uses="}, 0,
                    "gpuguard doctor [--json] [--uses <feature>,...] [-D<name>=<value>...]");
  const std::string script = doctor_script();
  const std::string work = make_scratch_directory();
  if (work.empty()) throw system_error("cannot make a temporary directory");
  if (options.has("--uses")) definitions.push_back("-DUSES=" + options.given.at("--uses"));
  replace_file(work + "/definitions", join(definitions, "\n") + "\n");

  const bool ran = capture({"cmake", "-Dwork=" + work, "-P", script}, "", 1800).has_value();
  const auto report = read_file(work + "/build/gpuguard/report.json");
  const auto table = read_file(work + "/table");
  const auto failure = read_file(work + "/failure");
  remove_tree(work);
  if (!ran) throw Error("doctor needs cmake 3.22 or newer on PATH");
  if (failure || !report || !table)
    throw Error("the checks could not be run:\n" + trim(failure.value_or("")));
  write_all(STDOUT_FILENO, options.has("--json") ? *report : *table);
  return contains(*report, "\"severity\": \"warning\"") ||
                 contains(*report, "\"severity\": \"error\"")
             ? 1
             : 0;
}

}  // namespace gpuguard
