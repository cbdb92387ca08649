#include "diagnose/hang/memory.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>

#include "util/error.hpp"

namespace gpuguard {

Memory::Memory(int pid)
    : file_(open(("/proc/" + std::to_string(pid) + "/mem").c_str(), O_RDONLY | O_CLOEXEC)) {
  std::map<std::string, Address> headers;
  const std::string maps = read_file("/proc/" + std::to_string(pid) + "/maps").value_or("");
  const std::string program = real_path("/proc/" + std::to_string(pid) + "/exe");
  for (const std::string& line : words(maps, "\n")) {
    // "<start>-<end> <permissions> <offset> <device> <inode> <path>"
    const Strings fields = words(line);
    const auto hexadecimal = [](const char* text) { return std::strtoull(text, nullptr, 16); };
    const Address start = hexadecimal(line.c_str());
    const Address end = hexadecimal(&line[line.find('-') + 1]);
    if (fields.size() < 6) {
      // Variables that start as zero follow the others, in memory that has no file.
      if (globals_.size() == 1 && globals_[0].second == start) globals_.emplace_back(start, end);
      continue;
    }
    const std::string path = line.substr(line.find(" " + fields[5]) + 1);
    if (hexadecimal(fields[2].c_str()) == 0) headers[path] = start;
    if (contains(fields[1], "x")) modules_.push_back({start, end, headers[path], path});
    if (contains(fields[1], "w") && path == program) globals_ = {{start, end}};
  }
}

std::string Memory::bytes(Address start, Address end) const {
  constexpr Address most = 256 << 10;
  std::string text(std::min(end - start, most), '\0');
  const ssize_t count = pread(file_.get(), text.data(), text.size(), static_cast<off_t>(start));
  text.resize(std::max<ssize_t>(count, 0));
  return text;
}

std::string Memory::globals() const {
  std::string text;
  for (const auto& [start, end] : globals_) text += bytes(start, end);
  return text;
}

const Module* Memory::module_at(Address address) const {
  for (const Module& module : modules_) {
    if (address >= module.start && address < module.end) return &module;
  }
  return nullptr;
}

void Memory::copy(Address address, char* to, size_t size) {
  constexpr Address page = 4096;
  for (const Address end = address + size; address != end; ++address) {
    std::string& bytes = pages_[address / page];
    if (bytes.empty()) {
      bytes.resize(page);
      if (pread(file_.get(), bytes.data(), page, static_cast<off_t>(address / page * page)) <= 0) {
        bytes.clear();
        throw Error("unreadable memory");
      }
    }
    *to++ = bytes[address % page];
  }
}

}  // namespace gpuguard
