// Walks a stack by the call-frame information that x86-64 and Arm programs carry for exceptions.
#pragma once

#include <array>

#include "diagnose/hang/memory.hpp"

namespace gpuguard {

struct Registers {
#ifdef __aarch64__
  static constexpr size_t stack_pointer = 31;
#else
  static constexpr size_t stack_pointer = 7;
#endif
  std::array<Address, 32> values{};  // by DWARF's numbers
  Address pc = 0;
};

// What the loader added to the module's addresses.
Address load_bias(Memory& memory, const Module& module);

// Turns a frame's registers into its caller's. Returns false at the end of the stack, and throws
// an Error where it cannot be followed. In a caller, `pc` is inside the call instruction.
bool step_out(Memory& memory, Registers& registers);

}  // namespace gpuguard
