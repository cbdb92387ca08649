// The CMake code that applies a plan inside ctest.
#pragma once

#include <string>
#include <vector>

#include "ctest/invocation.hpp"
#include "ctest/test_list.hpp"
#include "ctest/ticket.hpp"
#include "exec/run.hpp"

namespace gpuguard {

// The lock that cmake/Modules/detail/ctest/runtime.cmake uses when there is no companion.
constexpr const char* single_lock = "gpuguard_gpu";

using Properties = std::vector<std::pair<std::string, std::string>>;

class Script {
 public:
  Script(const Run& run, const Invocation& invocation) : run_(run), invocation_(invocation) {}

  void use_spec(const std::string& path);
  // Gives the test its ticket, `properties` and all else that follows from the ticket.
  // `expects_wait` says that others hold memory that it needs.
  void guard(const Test& test, Ticket ticket, Properties properties, bool expects_wait);
  // Writes the tickets, and returns the code.
  std::string finish(const std::vector<Record>& notices);

 private:
  void allow_for_waiting(const Test& test, bool expects_wait, Ticket& ticket,
                         Properties& properties) const;

  const Run& run_;
  const Invocation& invocation_;
  std::string text_;
  std::string tickets_;
};

}  // namespace gpuguard
