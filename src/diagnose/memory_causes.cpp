// A full card, a budget and the device heap: three ways to be refused GPU memory.
#include <algorithm>
#include <cstdlib>

#include "diagnose/causes.hpp"

namespace gpuguard {
namespace {

enum class Filler : std::uint8_t { itself, neighbours, unknown };

// With less than this free, the driver and the libraries fail in their own allocations.
constexpr Mib scant_memory = 256;

Filler who_filled(Mib total, Mib free, Mib own, Mib refused) {
  const Mib others = total - free - own;
  if (own + refused > total) return Filler::itself;
  // Memory came back before it was looked at, or a limit other than the card's was met.
  if (refused > 0 && refused + scant_memory < free) return Filler::unknown;
  if (others < std::min(scant_memory, total / 20)) return Filler::itself;
  if (refused > 0) return Filler::neighbours;
  if (own >= total - total / 10) return Filler::itself;
  return others > own && others > free ? Filler::neighbours : Filler::unknown;
}

// The "1.50 GiB" that follows `lead`, as PyTorch prints it.
std::optional<Mib> size_after(const std::string& line, std::string_view lead) {
  const size_t at = line.find(lead);
  if (at == std::string::npos) return std::nullopt;
  const Strings parts = words(line.substr(at + lead.size(), 40));
  const auto number = parts.size() < 2 ? std::nullopt : to_number(parts[0]);
  if (!number || *number > 1e9) return std::nullopt;
  if (starts_with(parts[1], "GiB")) return static_cast<Mib>(*number * 1024);
  return starts_with(parts[1], "MiB") ? static_cast<Mib>(*number) : 0;
}

std::string usage_text(Mib total, Mib free, Mib own) {
  return mib_text(free) + " of " + mib_text(total) + " free, and the test held " + mib_text(own);
}

Filler filler_from_text(const std::string& line, Strings& evidence) {
  auto total = size_after(line, "total capacity of ");
  if (!total) total = size_after(line, "total capacty of ");  // so spelt in PyTorch 2.1
  const auto free = size_after(line, "of which "), own = size_after(line, "this process has ");
  const Mib refused = size_after(line, "Tried to allocate ").value_or(0);
  if (total && refused > *total) return Filler::itself;
  if (!total || !free || !own) return Filler::unknown;
  evidence.push_back("by that message the GPU had " + usage_text(*total, *free, *own));
  return who_filled(*total, *free, *own, refused);
}

Filler weigh_card(const Failure& failure, Strings& evidence) {
  const auto& card = failure.around.card;
  const Mib refused = failure.driver.refused;
  if (card && card->free) {
    evidence.push_back(card->label + " had " + usage_text(card->total, *card->free, card->own));
    if (!card->neighbours.empty()) evidence.push_back("also on it: " + some_of(card->neighbours));
    return who_filled(card->total, *card->free, card->own, refused);
  }
  if (card && card->total > 0 && card->own + refused > card->total) return Filler::itself;
  const Strings& beside = card ? card->neighbours : failure.around.ran_beside;
  if (!beside.empty()) evidence.push_back("running at the same time: " + some_of(beside));
  if (!failure.clues.has(Clue::gpu_memory)) return Filler::unknown;
  return filler_from_text(failure.clues.lines.at(Clue::gpu_memory), evidence);
}

// A test may ask for too much on purpose, or to find out how much there is.
bool was_refused_memory(const Failure& failure) {
  const DriverAnswers& driver = failure.driver;
  if (!driver.out_of_memory) return false;
  if (failure.clues.has(Clue::gpu_memory) || failure.clues.has(Clue::some_memory)) return true;
  constexpr Mib absurd = Mib{1} << 24;
  return !driver.is_pool && driver.refused < absurd &&
         !failure.clues.is_excused(Clue::gpu_memory) &&
         !failure.clues.is_excused(Clue::some_memory);
}

}  // namespace

bool Failure::is_card_full() const {
  const auto& card = around.card;
  return card && card->free &&
         *card->free < std::min(std::max(card->context, scant_memory), card->total / 4);
}

Suspicion suspect_budget(const Failure& failure) {
  const Mib budget = failure.driver.enforced_budget;
  if (budget == 0) return std::nullopt;
  Strings evidence = failure.quote({Clue::gpu_memory});
  evidence.push_back("GPUGUARD_ENFORCE turned down an allocation beyond " + mib_text(budget));
  return Explanation{"gpu-over-budget", "the test asked for more GPU memory than its budget.",
                     evidence, "Raise the test's GPU_MEMORY, or make it allocate less."};
}

Suspicion suspect_full_card(const Failure& failure) {
  const Clues& clues = failure.clues;
  if (failure.driver.enforced_budget > 0) return std::nullopt;
  const bool was_refused = was_refused_memory(failure);
  const bool is_certain = was_refused || clues.has(Clue::gpu_memory);
  const bool has_side_effect = clues.has(Clue::illegal_access) || clues.has(Clue::cufft_failure) ||
                               clues.has(Clue::some_memory) || failure.driver.fault == 700;
  // A pool fills the card by design, which says nothing about a fault in the same test.
  const bool looks_full =
      (failure.is_card_full() && !failure.driver.is_pool) || !failure.around.starved_test.empty();
  if (!is_certain && !(has_side_effect && looks_full && failure.around.started_cuda))
    return std::nullopt;

  Explanation result{"gpu-out-of-memory", "", failure.quote({Clue::gpu_memory}), ""};
  Strings& evidence = result.evidence;
  if (evidence.empty())
    evidence = failure.quote({Clue::some_memory, Clue::illegal_access, Clue::cufft_failure});
  if (was_refused) {
    const Mib size = failure.driver.refused;
    evidence.push_back("the driver refused it " + (size > 0 ? mib_text(size) : "memory"));
  } else if (!is_certain) {
    if (evidence.empty()) evidence.push_back("a kernel made an illegal access (CUDA error 700)");
    evidence.push_back("a full card can cause that error, and so can a bug");
    if (!failure.around.starved_test.empty())
      evidence.push_back(failure.around.starved_test + " ran out of GPU memory while this ran");
  }
  result.cause = is_certain ? "the GPU ran out of memory" : "the GPU may have run out of memory";
  const Filler filler = weigh_card(failure, evidence);
  if (filler == Filler::itself) {
    result.cause += ": the test itself asked for more than the card holds.";
    result.fix =
        "Make the test smaller, or give it fewer ranks per GPU. Declare its GPU_MEMORY, and it "
        "is skipped on a card that is too small.";
  } else if (filler == Filler::neighbours) {
    result.cause += ": its neighbours filled the card.";
    result.fix =
        "Declare GPU_MEMORY (or EXCLUSIVE) for this test and the tests beside it, so that each "
        "waits for its memory; stop or move other programs on this GPU.";
  } else {
    result.cause += "; whether the test or its neighbours filled it cannot be told.";
    result.fix =
        "Run the test alone. If it then passes, declare each test's GPU_MEMORY so that they "
        "wait for their memory; if not, make it smaller.";
  }
  return result;
}

Suspicion suspect_device_heap(const Failure& failure) {
  const Circumstances& around = failure.around;
  const DriverAnswers& driver = failure.driver;
  Explanation result{
      "cuda-device-heap", "an allocation inside a kernel found the device heap full.",
      failure.quote({Clue::kernel_allocation}),
      "Before the first kernel, call cudaDeviceSetLimit(cudaLimitMallocHeapSize, "
      "<bytes>) with what all threads allocate at once; or allocate outside kernels."};
  Strings& evidence = result.evidence;
  if (evidence.empty()) {
    evidence = failure.quote(
        {Clue::some_allocation, Clue::illegal_access, Clue::kernel_fault, Clue::kernel_assertion});
    if (driver.fault != 0)
      evidence.push_back("a kernel died with CUDA error " + std::to_string(driver.fault));
    // Any two of three: a failed allocation, a dead kernel, and kernels that use the default heap.
    const bool is_printed = failure.clues.has(Clue::some_allocation);
    const bool has_died = evidence.size() > (is_printed ? 1U : 0U);
    const bool uses_heap = !around.heap_user.empty() && driver.heap == 0;
    if (int{is_printed} + int{has_died} + int{uses_heap} < 2 || failure.is_card_full() ||
        failure.clues.has(Clue::plain_assertion) || driver.enforced_budget > 0 ||
        suspect_full_card(failure))
      return std::nullopt;
    result.cause = "a kernel may have run out of device heap, where malloc then returns null.";
  }
  if (!around.heap_user.empty())
    evidence.push_back("kernels in " + around.heap_user + " call malloc or new");
  evidence.push_back(driver.heap > 0 ? "the test set the heap to " + mib_text(driver.heap)
                                     : "the heap is 8 MiB by default, however much memory is free");
  if (around.card && around.card->free && !failure.is_card_full()) {
    evidence.push_back(around.card->label + " was not full: " + mib_text(*around.card->free) +
                       " was free");
  }
  return result;
}

}  // namespace gpuguard
