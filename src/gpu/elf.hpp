// Reads 64-bit little-endian ELF files. Every offset is checked, so any bytes may be passed in.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "util/text.hpp"

namespace gpuguard {

// A regular file's bytes; empty if it cannot be read.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();
  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

class Elf {
 public:
  static bool is_elf(std::string_view bytes) { return starts_with(bytes, "\177ELF"); }

  // Throws an Error if the file is truncated or of another class.
  explicit Elf(std::string_view bytes);

  // The content of each section of that name.
  std::vector<std::string_view> sections(std::string_view name) const;
  bool has_section_starting(std::string_view prefix) const;
  Strings needed_libraries() const;
  Strings library_path() const;  // RPATH and RUNPATH
  bool imports(std::string_view symbol) const;
  // The symbol of the function at that address; empty if there is none.
  std::string_view function_at(std::uint64_t address) const;

 private:
  std::string_view first(std::string_view name) const;
  Strings dynamic_strings(std::int64_t tag) const;

  std::vector<std::pair<std::string_view, std::string_view>> sections_;
};

}  // namespace gpuguard
