// Entries of the budget file that have no effect.
#pragma once

#include "ctest/test_list.hpp"
#include "model/budget_file.hpp"
#include "model/notice.hpp"

namespace gpuguard {

// Adds a notice for each, with the name that was likely meant. `list` must be all of the build's.
void note_stray_budgets(const BudgetFile& budgets, const std::string& path, const TestList& list,
                        const std::string& build_directory, Notices& notices);

}  // namespace gpuguard
