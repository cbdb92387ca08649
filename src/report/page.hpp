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

// The nth attempt's row is #t<n>. If it failed or is void, its account is #f<n>.
std::string render_timelines(const History& history);
std::string render_failures(const History& history);
std::string render_reruns(const History& history);
std::string render_tests(const History& history);

}  // namespace gpuguard::reporting
