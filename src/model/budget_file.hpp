// The budget file that a project commits; docs/budgets.md describes its format.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/needs.hpp"
#include "model/settings.hpp"

namespace gpuguard {

class BudgetFile {
 public:
  static constexpr size_t size_limit = 16 << 20;

  // GPUGUARD_BUDGETS, or gpuguard-budgets.txt in the top source directory.
  static std::string path(const Settings& settings, const std::string& source_directory);
  // A missing file reads as empty. Both throw an Error that names the file and the line.
  static BudgetFile load(const std::string& path);
  static BudgetFile parse(std::string_view text, const std::string& path);

  std::optional<Budget> find(const std::string& test) const;
  void set(const std::string& test, const Budget& budget);
  // Sorted by name. Comments stay with their lines, and values keep their spelling.
  std::string str() const;

 private:
  struct Entry {
    Budget budget;
    std::string value;
    std::string above;
    std::string beside;
  };

  std::string head_;
  std::string tail_;
  std::map<std::string, Entry> entries_;
};

}  // namespace gpuguard
