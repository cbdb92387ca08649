#include "model/device.hpp"

#include <algorithm>

#include "util/text.hpp"

namespace gpuguard {

Record Device::record() const {
  Record record;
  record.set("device", id).set("token", token).set("name", name).set("arch", architecture);
  record.set("total", total).set("free", free).set("mig", mig).set("context", measured_context);
  return record.set("mode", static_cast<int>(mode)).set("source", static_cast<int>(source));
}

Device Device::from(const Record& record) {
  Device device;
  device.id = record.text("device");
  device.token = record.text("token");
  device.name = record.text("name");
  device.architecture = static_cast<int>(record.integer("arch"));
  device.total = record.integer("total");
  device.free = record.integer("free");
  device.measured_context = record.integer("context");
  device.mig = record.flag("mig");
  device.mode = static_cast<ComputeMode>(record.integer("mode"));
  device.source = static_cast<Source>(record.integer("source"));
  return device;
}

std::string Inventory::str() const {
  std::string text = Record()
                         .set("unknown", !known)
                         .set("driver", driver)
                         .set("reason", reason)
                         .set("format", 1)
                         .str();
  for (const Device& device : devices) text += "\n" + device.record().str();
  return text + "\n";
}

Inventory Inventory::parse(const std::string& text) {
  Inventory inventory;
  for (const Record& record : Record::parse_lines(text)) {
    if (record.has("device")) {
      inventory.devices.push_back(Device::from(record));
    } else {
      inventory.known = !record.flag("unknown");
      inventory.driver = static_cast<int>(record.integer("driver"));
      inventory.reason = record.text("reason");
    }
  }
  return inventory;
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
