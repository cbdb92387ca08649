// What /proc says of other processes.
#pragma once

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
std::string process_name(int pid);

}  // namespace gpuguard
