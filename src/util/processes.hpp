// What /proc says of other processes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gpuguard {

// 0 if there is no such process.
int parent_of(int pid);
// False also for one that has ended and not been waited for.
bool is_running(int pid);
// Whether `pid` is `ancestor` or descends from it.
bool descends_from(int pid, int ancestor);
std::vector<int> descendants_of(int ancestor);
// Quicker than listing them. False where the kernel cannot tell.
bool is_only_descendant(int pid, int ancestor);
std::string process_name(int pid);
// The value on the line "<key>: <value>" of /proc/<pid>/<file>; empty if there is none.
std::string status_field(int pid, const std::string& file, const std::string& key);
// The rank that an MPI launcher gave the process, unless it only inherited that from us.
std::optional<std::int64_t> mpi_rank_of(int pid);

}  // namespace gpuguard
