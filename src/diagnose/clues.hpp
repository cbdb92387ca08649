// What a test's output shows, before any reasoning about it.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace gpuguard {

enum class Clue : std::uint8_t {
  gpu_memory,
  some_memory,  // "out of memory", with no word on which memory
  illegal_access,
  kernel_fault,  // any other way in which a kernel dies
  kernel_assertion,
  plain_assertion,  // of a kernel, and not about an allocation
  cufft_failure,
  kernel_allocation,
  some_allocation,  // "Allocation failed.", with no word on where
  no_image,
  ptx_too_new,
  driver_too_old,
  driver_stub,
  driver_mismatch,
  no_device,
  device_busy,
  mps_refusal,  // one of the errors that only MPS gives, 805 to 811
  segfault,
  protected_page,  // what the host gets for touching device memory
  unmapped_page,
  mpi_transfer_frame,
  mpi_bad_address,
  mpi_not_gpu_aware,
  gtl_missing,
  ipc_handle_refused,
  ipc_close_failed,
  finalize_sleep,
  too_few_slots,
  no_executable,
  root_refused,
  session_directory,
  step_refused,
  no_pmi,
  bad_launcher_flag,
  peer_read_denied,
  unbacked_page,
  // GoogleTest's progress, which decides what the others are worth.
  case_began,
  case_passed,
  case_failed,
};

using ClueSet = std::uint64_t;
constexpr ClueSet clue_bit(Clue clue) { return ClueSet{1} << static_cast<int>(clue); }

struct Clues {
  std::map<Clue, std::string> lines;  // the first line that gave each clue
  ClueSet excused = 0;                // seen in a GoogleTest case that then passed

  bool has(Clue clue) const { return lines.count(clue) > 0; }
  bool is_excused(Clue clue) const { return (excused & clue_bit(clue)) != 0 && !has(clue); }
};

}  // namespace gpuguard
