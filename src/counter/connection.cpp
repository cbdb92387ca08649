#include "counter/connection.hpp"

#include <sys/shm.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "counter/system.hpp"

namespace gpuguard::counter {
namespace {

constexpr std::int64_t time_between_looks = 1'000'000'000;

// Having waited for it once in vain, the process does not do so at each allocation.
std::atomic<int> lost_launcher{0};

// A signal would also reach a zombie, or a stranger that has been given the pid since. Neither has
// the block in its memory, where the kernel lists a segment's id as its inode.
bool has_attached(int pid, int id) {
  char line[256];
  std::snprintf(line, sizeof line, "/proc/%d/maps", pid);
  std::FILE* maps = std::fopen(line, "re");
  if (!maps) return errno == EMFILE || errno == ENFILE || errno == ENOMEM;
  bool is_found = false;
  while (!is_found && std::fgets(line, sizeof line, maps)) {
    long inode = -1;
    is_found = std::strstr(line, " /SYSV") &&
               std::sscanf(line, "%*s %*s %*s %*s %ld", &inode) == 1 && inode == id;
  }
  std::fclose(maps);
  return is_found;
}

bool signal_launcher(int launcher) {
  return launcher > 0 && launcher != lost_launcher &&
         kill(launcher, CounterBlock::request_signal) == 0;
}

// Returns false if the launcher is gone. It also returns when another has taken its place.
bool wait_for(int launcher, CounterBlock& block, CounterBlock::Process& entry) {
  if (block.lifeline.is_cut() || !signal_launcher(launcher)) return false;
  std::int64_t look_at = nanoseconds_now() + time_between_looks;
  while (entry.answer == Answer::pending && block.launcher == launcher) {
    const std::int64_t now = nanoseconds_now();
    if (now >= look_at) {
      if (!has_attached(launcher, block.id)) return false;
      look_at = now + time_between_looks;
    }
    sleep_while(entry.answer, Answer::pending, look_at - now);
  }
  return true;
}

}  // namespace

CounterBlock* attach_block() {
  const KeepErrno keep_errno;
  const char* value = std::getenv(CounterBlock::variable);
  int id = -1;
  std::uint64_t token = 0;
  if (!value || std::sscanf(value, "%d %" SCNu64, &id, &token) != 2) return nullptr;
  auto* block = static_cast<CounterBlock*>(attach_segment(id, sizeof(CounterBlock)));
  if (!block) return nullptr;
  if (block->version == CounterBlock::current_version && block->token == token &&
      block->pid_namespace == own_pid_namespace()) {
    return block;
  }
  shmdt(block);
  return nullptr;
}

bool is_launcher_there(const CounterBlock& block) {
  const KeepErrno keep_errno;
  const int launcher = block.launcher;
  return has_attached(launcher, block.id) || block.launcher != launcher;
}

Answer ask_launcher(CounterBlock& block, CounterBlock::Process& entry, Request request, int device,
                    std::int64_t bytes) {
  const KeepErrno keep_errno;
  entry.device = device;
  entry.bytes = bytes;
  entry.card_free = CounterBlock::unknown_bytes;
  entry.is_repeat = false;
  entry.asked_at = nanoseconds_now();
  entry.answer = Answer::pending;
  entry.request = request;
  while (entry.answer == Answer::pending) {
    const int launcher = block.launcher;
    if (wait_for(launcher, block, entry) || block.launcher != launcher) continue;
    lost_launcher = launcher;
    entry.request = Request::none;
    break;
  }
  return entry.answer == Answer::pending && block.lifeline.is_cut() ? Answer::refuse
                                                                    : entry.answer.load();
}

}  // namespace gpuguard::counter
