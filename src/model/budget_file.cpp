#include "model/budget_file.hpp"

#include "util/error.hpp"
#include "util/system.hpp"

namespace gpuguard {
namespace {

constexpr const char* budget_example = "fft3d = 1200MiB";

std::string quote_name(const std::string& name) {
  if (!name.empty() && name == trim(name) && name.find_first_of("\"#=\n\r") == std::string::npos)
    return name;
  std::string text = "\"";
  for (const char c : name) {
    if (c == '"' || c == '\\' || c == '\n' || c == '\r') text += '\\';
    text += c == '\n' ? 'n' : c == '\r' ? 'r' : c;
  }
  return text + "\"";
}

// Takes the name off the front of `line`, with the '=' after it.
std::string take_name(std::string& line) {
  std::string name;
  size_t at = std::min(line.find_first_of("=#"), line.size());
  if (line[0] == '"') {
    for (at = 1; at < line.size() && line[at] != '"'; ++at) {
      const bool escaped = line[at] == '\\' && ++at < line.size();
      name += escaped && line[at] == 'n' ? '\n' : escaped && line[at] == 'r' ? '\r' : line[at];
    }
    at = line.find_first_not_of(" \t", at + 1);
  } else {
    name = trim(line.substr(0, at));
  }
  if (at >= line.size() || line[at] != '=' || name.empty()) {
    throw bad_input("'" + printable(line.substr(0, 80)) + "' is not <test name> = <size>",
                    budget_example);
  }
  line.erase(0, at + 1);
  return name;
}

Budget parse_budget(const std::string& value) {
  if (lower(value) == "exclusive") return {};
  if (lower(value) == "all-gpus") return {std::nullopt, true};
  if (lower(value) == "none") return {Size{}};
  if (!starts_with(lower(value), "pool")) return {parse_size(printable(value), "the size")};
  const std::string size = trim(printable(value.substr(4)));
  if (size.empty() || parse_size(size, "the pool's size").value == 0)
    throw bad_input("a pool needs a size above zero", "amr = pool 4GiB");
  return {parse_size(size, "the pool's size"), false, true};
}

void check_format(const std::string& line) {
  const Strings parts = words(lower(line.substr(0, line.find('#'))), " \t=:");
  if (parts.size() != 2 || parts[0] != "format" || !to_integer(parts[1])) {
    throw bad_input("the first line that is not a comment must state the format", "format 1");
  }
  if (to_integer(parts[1]) != 1) {
    throw Error("format " + parts[1] + " needs a later GpuGuard; this one reads format 1");
  }
}

}  // namespace

std::string Budget::str() const {
  if (!size) return all_gpus ? "all-gpus" : "exclusive";
  const std::string lead = is_pool ? "pool " : "";
  if (size->percent)
    return lead + fixed(static_cast<double>(size->value) / 1000, size->value % 1000 ? 3 : 0) + "%";
  return size->value == 0 ? "none" : lead + std::to_string(size->value) + "MiB";
}

std::string BudgetFile::path(const Settings& settings, const std::string& source_directory) {
  std::string chosen = settings.text("BUDGETS");
  if (starts_with(chosen, "/")) return chosen;
  return source_directory + "/" + (chosen.empty() ? "gpuguard-budgets.txt" : chosen);
}

BudgetFile BudgetFile::load(const std::string& path) {
  if (access(path.c_str(), F_OK) != 0 && errno == ENOENT) return {};
  if (!is_file(path)) throw Error(path + " is not a file");
  const auto text = read_file(path, size_limit + 1);
  if (!text) throw system_error("cannot read " + path);
  return parse(*text, path);
}

BudgetFile BudgetFile::parse(std::string_view text, const std::string& path) {
  if (text.size() > size_limit)
    throw Error(path + " is over the limit of 16 MiB for a budget file");
  if (text.find('\0') != std::string_view::npos)
    throw Error(path + ":1: this is not UTF-8 text; save it as UTF-8");
  if (starts_with(text, "\xEF\xBB\xBF")) text.remove_prefix(3);

  BudgetFile file;
  bool has_format = false;
  std::string comments;
  int number = 0;
  for (const std::string& raw : split(text, contains(text, "\n") ? '\n' : '\r')) {
    ++number;
    std::string line = trim(raw);
    if (line.empty()) continue;
    if (line[0] == '#') {
      comments += line + "\n";
      continue;
    }
    try {
      if (!std::exchange(has_format, true)) {
        check_format(line);
        file.head_ = std::exchange(comments, "") + line + "\n";
        continue;
      }
      const std::string name = take_name(line);
      const size_t hash = std::min(line.find('#'), line.size());
      const std::string value = trim(line.substr(0, hash));
      const Entry entry{parse_budget(value), value, std::exchange(comments, ""), line.substr(hash)};
      if (!file.entries_.emplace(name, entry).second) {
        throw Error("'" + printable(name) + "' has a budget on an earlier line too");
      }
    } catch (const Error& error) {
      throw Error(path + ":" + std::to_string(number) + ": " + error.what());
    }
  }
  file.tail_ = comments;
  return file;
}

std::optional<Budget> BudgetFile::find(const std::string& test) const {
  const auto found = entries_.find(test);
  if (found == entries_.end()) return std::nullopt;
  return found->second.budget;
}

void BudgetFile::set(const std::string& test, const Budget& budget) {
  entries_[test].budget = budget;
  entries_[test].value = budget.str();
}

std::string BudgetFile::str() const {
  std::string text = head_;
  if (text.empty()) {
    text =
        "# GPU memory of each test on one device, for all its ranks, contexts included.\n"
        "# A value is a size, `none` (no GPU), `exclusive` (alone) or `all-gpus` (alone on all).\n"
        "format 1\n";
  }
  text += "\n";
  for (const auto& [name, entry] : entries_) {
    text += entry.above + quote_name(name) + " = " + entry.value +
            (entry.beside.empty() ? "" : "  " + entry.beside) + "\n";
  }
  return text + tail_;
}

}  // namespace gpuguard
