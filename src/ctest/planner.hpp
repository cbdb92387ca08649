#pragma once

#include <string>

#include "ctest/invocation.hpp"
#include "ctest/test_list.hpp"
#include "exec/run.hpp"
#include "model/device.hpp"

namespace gpuguard {

// Writes the run's description and its resource spec, and returns the CMake code that gives every
// guarded test its properties. `notices` are printed with its own.
std::string plan_run(TestList& list, const Invocation& invocation, const Inventory& inventory,
                     Run run, Notices notices);

}  // namespace gpuguard
