// The stack of a process's main thread, with no debugger. The launcher is an ancestor of every
// rank, so it may look also where the kernel's Yama setting keeps gdb out.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gpuguard {

struct Frame {
  std::string file;
  std::uint64_t offset = 0;  // as addr2line takes it
  std::string function;      // empty if the file has no symbol for it
  std::string contents;      // a hash of its variables

  std::string str() const;

  template <class Visit>
  void fields(Visit&& visit) {
    visit("file", file);
    visit("offset", offset);
    visit("function", function);
  }
};

// Innermost first; empty if the process cannot be read. It is stopped for a few milliseconds.
std::vector<Frame> read_stack(int pid);

// Lets a process go that has stopped for read_stack, with the code of that stop.
void resume_traced(int pid, int stop_code);

}  // namespace gpuguard
