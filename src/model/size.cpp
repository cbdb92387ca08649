#include "model/size.hpp"

#include <algorithm>

#include "util/error.hpp"
#include "util/text.hpp"

namespace gpuguard {
namespace {

Error bad_size(std::string_view text, const std::string& what, const std::string& problem) {
  return bad_input(what + " '" + std::string(text) + "' " + problem, "512MiB (or 1.5G, 2gb)");
}

}  // namespace

Size parse_size(std::string_view text, const std::string& what) {
  const std::string clean = lower(trim(text));
  const size_t end = std::min(clean.find_first_not_of("0123456789."), clean.size());
  const Strings number = split(clean.substr(0, end), '.');
  const std::string unit = trim(clean.substr(end));
  const size_t power = std::string_view("bkmgt").find(unit.substr(0, 1));
  const bool known_unit =
      is_one_of(unit, {"", "%", "b"}) ||
      (power >= 1 && power <= 4 && is_one_of(unit.substr(1), {"", "b", "i", "ib"}));
  if (number.size() > 2 || join(number, "").empty() || !known_unit) {
    throw bad_size(text, what, "is not a size");
  }

  const std::string digits = number.size() > 1 ? number[1] : "";
  const std::int64_t millionths = *to_integer((digits + "000000").substr(0, 6)) +
                                  (digits.find_first_not_of('0', 6) != std::string::npos);
  const size_t first = std::min(number[0].find_first_not_of('0'), number[0].size());
  const std::int64_t whole = to_integer("0" + number[0].substr(first)).value_or(INT64_MAX);

  if (unit.empty()) {
    if (whole != 0 || millionths != 0) throw bad_size(text, what, "has no unit");
    return {};
  }
  if (unit == "%") {
    if (whole > 100 || (whole == 100 && millionths > 0)) {
      throw bad_size(text, what, "is more than 100%");
    }
    return {whole * 1000 + (millionths + 999) / 1000, true};
  }
  const size_t shift = 10 * power;
  if (whole >= std::int64_t{1} << (50 - shift)) {
    throw bad_size(text, what, "is too large (the limit is 1024 TiB)");
  }
  const std::int64_t bytes = (whole << shift) + ((millionths << shift) + 999999) / 1000000;
  return {(bytes + 1048575) >> 20, false};
}

Mib parse_mib(std::string_view text, const std::string& what) {
  const Size size = parse_size(text, what);
  if (size.percent) throw bad_size(text, what, "is a percentage, where a size is needed");
  return size.value;
}

std::string mib_text(Mib mib) { return std::to_string(mib) + " MiB"; }

}  // namespace gpuguard
