// What the counter needs of the system, with nothing but the C library.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <ctime>

namespace gpuguard::counter {

inline std::int64_t milliseconds_now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

// The first `size` bytes of a file, to read and write. Null if it does not have them.
inline void* map_shared(const char* path, size_t size) {
  const int file = open(path, O_RDWR | O_CLOEXEC);
  if (file < 0) return nullptr;
  void* memory = lseek(file, 0, SEEK_END) >= static_cast<off_t>(size)
                     ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                     : MAP_FAILED;
  close(file);
  return memory == MAP_FAILED ? nullptr : memory;
}

}  // namespace gpuguard::counter
