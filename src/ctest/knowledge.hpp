#pragma once

#include <vector>

#include "ctest/invocation.hpp"
#include "ctest/test_list.hpp"
#include "exec/run.hpp"

namespace gpuguard {

// Adds to each test what its programs, the budget file and earlier runs tell of it, and drops
// the measurements of tests that are gone. Throws an Error for a malformed budget file.
void learn_about_tests(TestList& list, const Invocation& invocation, const Run& run,
                       Notices& notices);

// Adds to the run's devices the context costs that configure measured, and what they lack of the
// capabilities that tests require.
void learn_about_devices(const TestList& list, Run& run);

}  // namespace gpuguard
