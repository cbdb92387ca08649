#include "diagnose/hang/stack.hpp"

#include <cxxabi.h>
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "diagnose/hang/unwind.hpp"
#include "gpu/elf.hpp"
#include "util/error.hpp"

namespace gpuguard {
namespace {

constexpr size_t most_frames = 48;

std::optional<Registers> read_registers([[maybe_unused]] int pid) {
#if defined(__x86_64__) || defined(__aarch64__)
  user_regs_struct r{};
  iovec buffer{&r, sizeof r};
  if (ptrace(PTRACE_GETREGSET, pid, std::uintptr_t{NT_PRSTATUS}, &buffer) != 0) return std::nullopt;
#endif
#if defined(__x86_64__)
  return Registers{{r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10,
                    r.r11, r.r12, r.r13, r.r14, r.r15},
                   r.rip};
#elif defined(__aarch64__)
  Registers registers{{}, r.pc};
  for (size_t i = 0; i < 31; ++i) registers.values[i] = r.regs[i];
  registers.values[Registers::stack_pointer] = r.sp;
  return registers;
#else
  return std::nullopt;
#endif
}

// The code of the stop. An exit is left for the supervisor to collect, and so is a late stop.
std::optional<int> stop_traced(int pid) {
  if (ptrace(PTRACE_SEIZE, pid, nullptr, nullptr) != 0) return std::nullopt;
  ptrace(PTRACE_INTERRUPT, pid, nullptr, nullptr);
  for (const double deadline = monotonic_seconds() + 0.1; monotonic_seconds() < deadline;) {
    siginfo_t info{};
    if (waitid(P_PID, pid, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) break;
    if (info.si_pid == pid && info.si_code == CLD_TRAPPED) return info.si_status;
    if (info.si_pid == pid) break;
    sleep_seconds(0.0002);
  }
  return std::nullopt;
}

std::vector<Frame> walk_stack(int pid, Registers registers) {
  std::vector<Frame> frames;
  Memory memory(pid);
  try {
    for (bool more = true; more && frames.size() < most_frames;) {
      const Module* module = memory.module_at(registers.pc);
      if (!module) break;
      frames.push_back({module->path, registers.pc - load_bias(memory, *module), "", ""});
      std::string variables;
#ifdef __x86_64__
      // The registers that a call preserves.
      for (const size_t kept : {3, 6, 12, 13, 14, 15})
        variables += std::to_string(registers.values[kept]);
#else
      for (size_t kept = 19; kept <= 28; ++kept)
        variables += std::to_string(registers.values[kept]);
#endif
      const Address top = registers.values[Registers::stack_pointer];
      more = step_out(memory, registers);
      variables += memory.bytes(top, registers.values[Registers::stack_pointer]);
      frames.back().contents = hash_text(variables);
    }
  } catch (const Error&) {
    // The frames so far are right.
  }
  return frames;
}

std::string function_name(const Frame& frame) {
  static std::map<std::pair<std::string, std::uint64_t>, std::string> known;
  const auto [entry, is_new] = known.try_emplace({frame.file, frame.offset});
  if (!is_new) return entry->second;
  try {
    const MappedFile file(frame.file);
    entry->second = Elf(file.bytes()).function_at(frame.offset);
  } catch (const Error&) {
    return "";
  }
  if (!starts_with(entry->second, "_Z")) return entry->second;
  if (char* plain = abi::__cxa_demangle(entry->second.c_str(), nullptr, nullptr, nullptr)) {
    entry->second = plain;
    std::free(plain);
  }
  return entry->second;
}

}  // namespace

std::string Frame::str() const {
  char place[32];
  std::snprintf(place, sizeof place, "+0x%llx", static_cast<unsigned long long>(offset));
  return function.empty() ? base_name(file) + place
                          : function + " (" + base_name(file) + place + ")";
}

void resume_traced(int pid, int stop_code) {
  // A stop that is no event of the tracer's own is for a signal, which must still arrive.
  const auto signal = static_cast<std::uintptr_t>(stop_code >> 8 == 0 ? stop_code : 0);
  ptrace(PTRACE_DETACH, pid, nullptr, signal);
}

std::vector<Frame> read_stack(int pid) {
  const auto stop_code = stop_traced(pid);
  if (!stop_code) return {};
  const auto registers = read_registers(pid);
  std::vector<Frame> frames = registers ? walk_stack(pid, *registers) : std::vector<Frame>();
  resume_traced(pid, *stop_code);
  for (Frame& frame : frames) frame.function = function_name(frame);
  return frames;
}

}  // namespace gpuguard
