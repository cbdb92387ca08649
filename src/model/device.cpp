#include "model/device.hpp"

#include <algorithm>

#include "util/fields.hpp"

namespace gpuguard {

std::string Inventory::str() const { return to_record(*this).str(); }

Inventory Inventory::parse(const std::string& text) {
  return text.empty() ? Inventory() : from_record<Inventory>(Record::parse(trim(text)));
}

Mib context_cost(const Device& device, const Settings& settings) {
  if (const auto chosen = settings.context_memory()) return *chosen;
  if (device.measured_context > 0) return device.measured_context;
  // An H100 context is 526 MiB when empty and 676 MiB once cuFFT or the device heap is used. Much
  // of that is stack for every resident thread, so smaller cards pay less.
  constexpr Mib largest = 704;
  if (device.architecture >= 90 && device.architecture < 110) return largest;
  return std::clamp<Mib>(device.total / 32, 400, largest);
}

std::optional<int> parse_cuda_version(const std::string& text) {
  const Strings parts = split(text, '.');
  if (parts.empty() || parts.size() > 3) return std::nullopt;
  const auto major = to_integer(parts[0]);
  const auto minor = to_integer(parts.size() > 1 ? parts[1] : "0");
  if (!major || !minor || *major < 1 || *major > 99 || *minor > 99) return std::nullopt;
  return static_cast<int>(1000 * *major + 10 * *minor);
}

std::string cuda_version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

}  // namespace gpuguard
