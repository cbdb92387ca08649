// A block for the counter in this process, which plays its launcher.
#pragma once

#include <sys/mman.h>

#include <cstring>

#include "comparison.hpp"

#define EXPECT(condition) \
  if (!(condition)) give_up("line " + std::to_string(__LINE__) + ": " #condition)

using gpuguard::CounterBlock;

inline int block_file = -1;
inline CounterBlock* block = nullptr;
inline CounterBlock::Device* card = nullptr;
inline CounterBlock::Process* self = nullptr;

// The block has one device: the second of the stand-in's two.
inline void make_block() {
  block_file = memfd_create("block", 0);
  EXPECT(ftruncate(block_file, sizeof(CounterBlock)) == 0);
  block = static_cast<CounterBlock*>(
      mmap(nullptr, sizeof(CounterBlock), PROT_READ | PROT_WRITE, MAP_SHARED, block_file, 0));
  block->version = CounterBlock::current_version;
  block->launcher = getpid();
  block->device_count = 1;
  card = &block->devices[0];
  self = &block->processes[0];
  std::memcpy(card->uuid, "\xa1\xab\xcd\xef\x00\x00\x11\x11\x22\x22\x33\x33\x44\x44\x55\x55", 16);
  const std::string link =
      "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(block_file);
  setenv(CounterBlock::variable, (link + " /memfd:block (deleted)").c_str(), 1);
}
