// `gpuguard devices`: the GPUs that a ctest run started here would use.
#include <algorithm>

#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "ctest/resources.hpp"
#include "gpu/detect.hpp"
#include "util/error.hpp"
#include "util/system.hpp"

namespace gpuguard {
namespace {

std::string traits_of(const Device& device) {
  Strings traits;
  if (device.mig) traits.emplace_back("MIG slice");
  if (device.source == Source::host_memory) traits.emplace_back("integrated");
  if (device.mode == ComputeMode::exclusive) traits.emplace_back("exclusive mode");
  if (device.mode == ComputeMode::prohibited) traits.emplace_back("prohibited mode");
  return join(traits, ", ");
}

std::string describe(const Inventory& inventory, const Settings& settings) {
  if (!inventory.known) return "The GPUs are unknown: " + inventory.reason + ".\n";
  if (inventory.devices.empty()) return "No GPU: " + inventory.reason + ".\n";
  std::vector<Strings> rows = {{"GPU", "Name", "Arch", "Usable", "Free", "Context", "Id"}};
  for (const Device& device : inventory.devices) {
    rows.push_back({device.token, device.name, std::to_string(device.architecture),
                    mib_text(device.total), mib_text(device.free),
                    mib_text(context_cost(device, settings)), device.id, traits_of(device)});
  }
  if (inventory.driver == 0) return table(rows);
  return table(rows) + "The driver supports CUDA " + cuda_version_text(inventory.driver) + ".\n";
}

}  // namespace

int devices_command(const Strings& arguments) {
  const Options options =
      parse_options(arguments, {"--spec-file="}, 0, "gpuguard devices [--spec-file <file>]");
  const Settings settings = read_settings();
  const Inventory inventory = detect_devices(settings);
  write_all(STDOUT_FILENO, describe(inventory, settings));
  if (options.has("--spec-file")) {
    if (inventory.devices.empty()) throw Error("no spec file was written: it would hold no GPU");
    std::vector<Mib> capacities;
    for (const Device& device : inventory.devices)
      capacities.push_back(std::max<Mib>(device.free, 1));
    replace_file(options.given.at("--spec-file"), spec_json(capacities, false));
  }
  return inventory.known ? 0 : 1;
}

}  // namespace gpuguard
