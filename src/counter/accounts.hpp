// This process's part of the tally. Everything does nothing outside a guarded test.
#pragma once

#include <cstdint>

namespace gpuguard::accounts {

void on_init();
void on_free_memory_read(std::int64_t bytes);
// Call before the driver. Returns false if the allocation is over the test's limit.
bool before_allocation(std::int64_t bytes, bool exact);
// Call one of these after it.
void after_allocation(std::int64_t bytes, std::uint64_t key);
void after_failure(std::int64_t bytes, bool out_of_memory);
// Call before the driver frees `key`, which another thread may then get, and pass the result on.
std::int64_t before_release(std::uint64_t key);
void after_release(std::int64_t bytes);
void on_reset();

}  // namespace gpuguard::accounts
