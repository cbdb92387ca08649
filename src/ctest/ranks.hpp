#pragma once

#include "ctest/test_list.hpp"
#include "model/notice.hpp"

namespace gpuguard {

// Notices a test that declares several ranks, and whose MPI program nothing starts as several. A
// script, or a program without MPI, may start its own processes, so it is not judged.
void check_ranks_are_launched(const Test& test, Notices& notices);

}  // namespace gpuguard
