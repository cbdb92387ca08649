// The report's HTML page and its parts.
#pragma once

#include <string>
#include <vector>

#include "model/findings.hpp"
#include "report/advice.hpp"
#include "report/history.hpp"

namespace gpuguard::reporting {

std::string render_page(const History& history, const std::vector<Advice>& advice,
                        const std::vector<Finding>& findings);

// In all three, the nth attempt's row is #t<n> and its failure #f<n>.
std::string render_timelines(const History& history);
std::string render_failures(const History& history);
std::string render_tests(const History& history);

}  // namespace gpuguard::reporting
