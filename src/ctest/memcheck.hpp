// `ctest -T memcheck` puts Valgrind in front of the launcher, where it would check the wrong
// program and find no defect.
#pragma once

#include "util/text.hpp"

namespace gpuguard {

// Under Valgrind, starts the launcher again outside it, with the same Valgrind command moved in
// front of the test, and does not return. `command` is the test, its program already looked up.
void move_valgrind_to_test(const std::string& address, const Strings& command);

// The Valgrind command to put in front of the test after that restart; otherwise empty.
Strings take_valgrind_command();

}  // namespace gpuguard
