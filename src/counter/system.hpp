// What the counter needs of the system, with nothing but the C library.
#pragma once

#include <dlfcn.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <ctime>

namespace gpuguard::counter {

// A driver call leaves errno as the driver does.
struct KeepErrno {
  const int kept = errno;
  ~KeepErrno() { errno = kept; }
};

template <size_t size>
void copy_text(char (&to)[size], const char* from) {
  const size_t length = strnlen(from, size - 1);
  std::memcpy(to, from, length);
  to[length] = '\0';
}

inline std::int64_t nanoseconds_now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

inline std::int64_t milliseconds_now() { return nanoseconds_now() / 1'000'000; }

// Returns at once if `word`, which may be in shared memory, is not `value`. It may return early.
template <class Word>
void sleep_while(std::atomic<Word>& word, Word value, std::int64_t nanoseconds) {
  static_assert(sizeof word == sizeof(int));
  const timespec patience{nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  syscall(SYS_futex, &word, FUTEX_WAIT, static_cast<int>(value), &patience, nullptr, 0);
}

// Null unless a library of this name is loaded and has it.
inline void* symbol_of(const char* name, const char* symbol) {
  void* library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  void* address = library ? dlsym(library, symbol) : nullptr;
  if (library) dlclose(library);  // this also clears what dlerror would say of a missing symbol
  return address;
}

// A System V segment, to read and write. Null unless it has exactly this size.
inline void* attach_segment(int id, size_t size) {
  shmid_ds status{};
  if (shmctl(id, IPC_STAT, &status) != 0 || status.shm_segsz != size) return nullptr;
  void* memory = shmat(id, nullptr, 0);
  return memory == MAP_FAILED ? nullptr : memory;
}

}  // namespace gpuguard::counter
