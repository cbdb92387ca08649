// The address space of a stopped process.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "util/system.hpp"

namespace gpuguard {

using Address = std::uint64_t;

struct Module {
  Address start = 0;  // of its code
  Address end = 0;
  Address header = 0;  // where its ELF header is mapped
  std::string path;
};

class Memory {
 public:
  explicit Memory(int pid);

  // Null if there is no code at that address.
  const Module* module_at(Address address) const;
  // Throws an Error if the memory cannot be read.
  template <class Plain>
  Plain read(Address address) {
    Plain value;
    copy(address, reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
  // As much of that range as can be read.
  std::string bytes(Address start, Address end) const;
  // The start of the main program's static variables.
  std::string globals() const;

 private:
  void copy(Address address, char* to, size_t size);

  Descriptor file_;
  std::vector<Module> modules_;
  std::vector<std::pair<Address, Address>> globals_;
  std::map<Address, std::string> pages_;
};

}  // namespace gpuguard
