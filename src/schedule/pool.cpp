#include "schedule/pool.hpp"

#include <algorithm>

#include "exec/summary.hpp"
#include "gpu/images.hpp"
#include "util/text.hpp"

namespace gpuguard {
namespace {

struct Candidate {
  Device device;
  int misfits = 0;
  std::string id;
  std::string reason;
};

Candidate judge(const Device& device, const Strings& image_sets, int ptx_version, int driver) {
  Candidate candidate{device, 0, "", ""};
  for (const std::string& set : image_sets) {
    const std::vector<Image> images = parse_images(set, ptx_version);
    if (images.empty() || device.architecture == 0) continue;
    const Fit result = fit(images, device.architecture, driver);
    if (result == Fit::runs) continue;
    ++candidate.misfits;
    const std::string architecture = std::to_string(device.architecture);
    candidate.id = result == Fit::no_image ? "cuda-arch-missing" : "cuda-ptx-too-new";
    candidate.reason = device.label() + " cannot run code built as " + set;
    if (result == Fit::ptx_too_new) {
      candidate.reason += ", because the driver (CUDA " + cuda_version_text(driver) +
                          ") cannot compile PTX from CUDA " + cuda_version_text(ptx_version);
    }
    candidate.reason += "; add " + architecture + " to CMAKE_CUDA_ARCHITECTURES";
  }
  return candidate;
}

}  // namespace

Pool choose_pool(const Inventory& inventory, const std::string& image_sets,
                 const std::string& ptx_version) {
  Pool pool{{}, inventory.reason, {}};
  std::vector<Candidate> candidates;
  int fewest = INT32_MAX;
  for (const Device& device : inventory.devices) {
    if (device.mode == ComputeMode::prohibited) {
      pool.why_none = device.label() + " is in prohibited compute mode";
      continue;
    }
    candidates.push_back(judge(device, words(image_sets, ";"),
                               parse_cuda_version(ptx_version).value_or(0), inventory.driver));
    fewest = std::min(fewest, candidates.back().misfits);
  }
  for (const Candidate& candidate : candidates) {
    const bool stays = candidate.misfits == fewest;
    if (stays) pool.devices.push_back(candidate.device);
    if (candidate.misfits == 0) continue;
    pool.notices.push_back(
        notice(candidate.id, "", candidate.reason + (stays ? "" : ". No test is given this GPU")));
  }
  return pool;
}

}  // namespace gpuguard
