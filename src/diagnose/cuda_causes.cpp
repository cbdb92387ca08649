// A driver, a GPU and GPU code that do not suit each other.
#include "diagnose/causes.hpp"

namespace gpuguard {

Suspicion suspect_driver(const Failure& failure) {
  if (auto found = failure.if_printed(
          Clue::driver_stub, "cuda-driver-stub",
          "the toolkit's link stub was loaded in place of the CUDA driver.",
          "Take the stubs directory out of LD_LIBRARY_PATH and out of the program's run path."))
    return found;
  if (auto found = failure.if_printed(
          Clue::driver_mismatch, "cuda-driver-mismatch",
          "libcuda and the NVIDIA kernel module are of different releases.",
          "Reboot if the driver was upgraded; else take the other libcuda.so.1, often in a compat "
          "directory, off the library path."))
    return found;
  if (auto found = failure.if_printed(
          Clue::driver_too_old, "cuda-driver-too-old",
          "the CUDA driver is older than the toolkit that built the test, or is missing.",
          "Install a newer driver, or build with a toolkit of the release that nvidia-smi shows. "
          "A container needs the host's driver passed in (--gpus all)."))
    return found;
  return failure.if_printed(
      Clue::no_device, "gpu-not-found", "CUDA found no GPU.",
      "Run on a node with a GPU, and check CUDA_VISIBLE_DEVICES. A test that is marked NO_GPU "
      "must not use one.");
}

Suspicion suspect_images(const Failure& failure) {
  const Clues& clues = failure.clues;
  const auto& unfit = failure.around.unfit_code;
  const int error = failure.driver.load_error;
  Strings evidence = failure.quote({Clue::ptx_too_new, Clue::no_image});
  const bool is_printed = !evidence.empty();
  // Libraries try images that do not load, and programs hold code that they never launch.
  if (!is_printed && !(unfit && (error != 0 || (unfit->is_whole && failure.around.started_cuda))))
    return std::nullopt;
  if (unfit) evidence.push_back(unfit->evidence);
  if (error != 0)
    evidence.push_back("the driver answered a load with error " + std::to_string(error));
  if (!is_printed) evidence.push_back("an unchecked launch then does nothing, and reports nothing");

  const int architecture = failure.around.card ? failure.around.card->architecture : 0;
  const std::string number =
      architecture > 0 ? std::to_string(architecture) : "<its compute capability, such as 90>";
  const std::string rebuild = "Build for this GPU: -DCMAKE_CUDA_ARCHITECTURES=" + number;
  if (is_printed ? clues.has(Clue::ptx_too_new) : unfit && unfit->id == "cuda-ptx-too-new") {
    return Explanation{
        "cuda-ptx-too-new",
        "the test has only PTX for this GPU, and the driver is too old to compile it.", evidence,
        rebuild + " (machine code needs no newer driver)"};
  }
  return Explanation{"cuda-arch-missing", "the test's kernels were not built for this GPU.",
                     evidence, rebuild};
}

Suspicion suspect_exclusive_mode(const Failure& failure) {
  const auto& card = failure.around.card;
  Strings evidence = failure.quote({Clue::device_busy});
  if (failure.driver.is_unavailable && !failure.clues.is_excused(Clue::device_busy))
    evidence.push_back("the driver refused it a context (error 46)");
  // Only a real GPU, which has a free figure, has a known mode.
  const bool is_exclusive = card && card->is_exclusive;
  if (evidence.empty() || (card && card->free && !is_exclusive)) return std::nullopt;
  if (is_exclusive) {
    evidence.push_back(card->label + " is in exclusive compute mode");
    if (!card->neighbours.empty()) evidence.push_back("also on it: " + some_of(card->neighbours));
  }
  if (failure.around.ranks > 1)
    evidence.push_back("each of its " + count_of(failure.around.ranks, "rank") +
                       " needs a context");
  if (!failure.around.ran_beside.empty())
    evidence.push_back("running at the same time: " + some_of(failure.around.ran_beside));
  return Explanation{"gpu-exclusive-mode",
                     is_exclusive
                         ? "the GPU admits one process, and another had it."
                         : "the GPU was busy, probably because it admits only one process.",
                     evidence,
                     "Run one process on each GPU, or share it through MPS (GPUGUARD_MPS=ON). An "
                     "administrator can change the mode: nvidia-smi -c DEFAULT"};
}

}  // namespace gpuguard
