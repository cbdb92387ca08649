// `gpuguard inspect`: the GPU images in a file, and what can run them.
#include <elf.h>

#include <algorithm>
#include <set>

#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "gpu/bytes.hpp"
#include "gpu/detect.hpp"
#include "gpu/elf.hpp"
#include "gpu/fatbin.hpp"
#include "util/error.hpp"
#include "util/system.hpp"

namespace gpuguard {
namespace {

constexpr int ancient_driver = 1;  // too old for any PTX

std::string list_images(const std::vector<Container>& containers) {
  std::vector<Strings> rows = {{"Unit", "Images"}};
  for (const Container& container : containers) {
    Strings names;
    for (const Image& image : container.images) names.push_back(image.name());
    for (const int architecture : container.link_inputs)
      names.push_back("lto_" + std::to_string(architecture));
    const std::string remark = container.relocatable   ? "(relocatable)"
                               : container.has_kernels ? ""
                                                       : "(no kernels)";
    rows.push_back({container.member.empty() ? std::to_string(rows.size()) : container.member,
                    join(names, " "), remark});
  }
  return table(rows);
}

// Known architectures, grouped by the oldest driver that loads every unit on them.
std::string list_architectures(const std::vector<Container>& containers) {
  std::set<int> architectures = {50, 52, 53, 60, 61,  62,  70,  72,  75, 80,
                                 86, 87, 89, 90, 100, 103, 110, 120, 121};
  std::set<int> drivers = {ancient_driver};
  for (const Container& container : containers) {
    for (const Image& image : container.images) {
      architectures.insert(image.architecture);
      if (image.ptx) drivers.insert(image.ptx_version);
    }
  }
  std::map<std::string, Strings> groups;
  for (const int architecture : architectures) {
    const auto oldest = std::find_if(drivers.begin(), drivers.end(), [&](int driver) {
      const Coverage covered = coverage(containers, architecture, driver);
      return covered.fitting > 0 && covered.no_image + covered.ptx_too_new == 0;
    });
    if (oldest != drivers.end()) {
      groups[*oldest == ancient_driver ? "Runs as machine code on"
                                       : "Runs through PTX, with a driver for CUDA " +
                                             cuda_version_text(*oldest) + " or later, on"]
          .push_back(std::to_string(architecture));
    } else if (coverage(containers, architecture, 0).fitting > 0) {
      groups["Some units run on"].push_back(std::to_string(architecture));
    }
  }
  std::string text;
  for (const auto& [heading, members] : groups) text += heading + ": " + join(members, " ") + "\n";
  return text;
}

std::string verdict(const Coverage& covered, bool rests_on_unknown_driver) {
  const int unfit = covered.no_image + covered.ptx_too_new;
  if (unfit > 0) {
    return std::string(covered.no_image > 0 ? "cuda-arch-missing: " : "cuda-ptx-too-new: ") +
           std::to_string(unfit) + " of " + count_of(unfit + covered.fitting, "unit") +
           " cannot be loaded";
  }
  if (covered.fitting == 0) return "no kernel to load";
  return rests_on_unknown_driver ? "runs, if the driver can compile its PTX" : "runs";
}

// A cubin is an ELF file too, but is itself the image, and so holds no container.
bool is_cubin(std::string_view bytes) {
  constexpr int cuda_machine = 190;
  return Elf::is_elf(bytes) &&
         read_at<Elf64_Ehdr>(bytes, 0, "the ELF header").e_machine == cuda_machine;
}

}  // namespace

int inspect_command(const Strings& arguments) {
  const std::string usage = "gpuguard inspect <executable, library or archive>";
  const Options options = parse_options(arguments, {}, 1, usage);
  if (options.operands.empty()) throw bad_input("inspect needs a file", usage);
  const std::string& path = options.operands[0];
  if (access(path.c_str(), R_OK) != 0) throw system_error("cannot read " + path);
  std::vector<Container> containers;
  try {
    const MappedFile file(path);
    if (is_cubin(file.bytes()))
      throw Error("it is a bare cubin; inspect the object or fatbin that holds it");
    containers = read_containers(file.bytes());
  } catch (const Error& error) {
    throw Error("cannot inspect " + path + ": " + error.what());
  }
  if (containers.empty())
    return write_all(STDOUT_FILENO, path + " holds no GPU code of its own.\n") ? 0 : 1;

  std::string text = list_images(containers) + "\n" + list_architectures(containers);
  bool runs = true;
  const Inventory inventory = detect_devices(Settings::with_environment());
  for (const Device& device : inventory.devices) {
    const Coverage covered = coverage(containers, device.architecture, inventory.driver);
    runs &= covered.no_image + covered.ptx_too_new == 0;
    const bool rests_on_driver =
        inventory.driver == 0 &&
        coverage(containers, device.architecture, ancient_driver).ptx_too_new > 0;
    text += device.label() + ": " + verdict(covered, rests_on_driver) + "\n";
  }
  write_all(STDOUT_FILENO, text);
  return runs ? 0 : 1;
}

}  // namespace gpuguard
