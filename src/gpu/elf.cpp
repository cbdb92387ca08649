#include "gpu/elf.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "gpu/bytes.hpp"
#include "util/system.hpp"

namespace gpuguard {
namespace {

std::string_view string_at(std::string_view table, std::uint64_t offset) {
  if (offset >= table.size()) return {};
  const std::string_view rest = table.substr(offset, 4096);
  return rest.substr(0, rest.find('\0'));
}

}  // namespace

MappedFile::MappedFile(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  void* memory = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (memory != MAP_FAILED)
    bytes_ = {static_cast<const char*>(memory), static_cast<size_t>(status.st_size)};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

Elf::Elf(std::string_view bytes) {
  const auto header = read_at<Elf64_Ehdr>(bytes, 0, "the ELF header");
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB) {
    throw Error("it is not a 64-bit little-endian ELF file");
  }
  if (header.e_shoff == 0) throw Error("its section table has been stripped");
  // With very many sections, the first one holds the count and the index of the names.
  const auto zeroth = read_at<Elf64_Shdr>(bytes, header.e_shoff, "the section table");
  const std::uint64_t count = header.e_shnum != 0 ? header.e_shnum : zeroth.sh_size;
  const std::uint64_t names_at =
      header.e_shstrndx == SHN_XINDEX ? zeroth.sh_link : header.e_shstrndx;
  const std::string_view table =
      slice(bytes, header.e_shoff,
            std::min<std::uint64_t>(count, bytes.size()) * sizeof(Elf64_Shdr), "the section table");

  const auto section = [&](std::uint64_t index) {
    return read_at<Elf64_Shdr>(table, index * sizeof(Elf64_Shdr), "a section header");
  };
  const auto content = [&](const Elf64_Shdr& entry) {
    if (entry.sh_type == SHT_NOBITS || entry.sh_type == SHT_NULL) return std::string_view();
    return slice(bytes, entry.sh_offset, entry.sh_size, "a section");
  };
  const std::string_view names = content(section(names_at));
  for (std::uint64_t i = 0; i < count; ++i) {
    sections_.emplace_back(string_at(names, section(i).sh_name), content(section(i)));
  }
}

std::vector<std::string_view> Elf::sections(std::string_view name) const {
  std::vector<std::string_view> found;
  for (const auto& [own_name, content] : sections_) {
    if (own_name == name) found.push_back(content);
  }
  return found;
}

bool Elf::has_section_starting(std::string_view prefix) const {
  return std::any_of(sections_.begin(), sections_.end(),
                     [&](const auto& section) { return starts_with(section.first, prefix); });
}

std::string_view Elf::first(std::string_view name) const {
  const auto found = sections(name);
  return found.empty() ? std::string_view() : found[0];
}

Strings Elf::dynamic_strings(std::int64_t tag) const {
  Strings found;
  const std::string_view entries = first(".dynamic");
  const std::string_view strings = first(".dynstr");
  for (size_t at = 0; at + sizeof(Elf64_Dyn) <= entries.size(); at += sizeof(Elf64_Dyn)) {
    const auto entry = read_at<Elf64_Dyn>(entries, at, "a dynamic entry");
    if (entry.d_tag == tag) found.emplace_back(string_at(strings, entry.d_un.d_val));
  }
  return found;
}

Strings Elf::needed_libraries() const { return dynamic_strings(DT_NEEDED); }

Strings Elf::library_path() const {
  return words(join(dynamic_strings(DT_RPATH), ":") + ":" + join(dynamic_strings(DT_RUNPATH), ":"),
               ":");
}

std::string_view Elf::function_at(std::uint64_t address) const {
  for (const auto& [table, names] : {std::pair{".dynsym", ".dynstr"}, {".symtab", ".strtab"}}) {
    const std::string_view entries = first(table);
    for (size_t at = 0; at + sizeof(Elf64_Sym) <= entries.size(); at += sizeof(Elf64_Sym)) {
      const auto entry = read_at<Elf64_Sym>(entries, at, "a symbol");
      if (ELF64_ST_TYPE(entry.st_info) == STT_FUNC && address - entry.st_value < entry.st_size)
        return string_at(first(names), entry.st_name);
    }
  }
  return {};
}

bool Elf::imports(std::string_view symbol) const {
  const std::string_view entries = first(".dynsym");
  const std::string_view strings = first(".dynstr");
  for (size_t at = 0; at + sizeof(Elf64_Sym) <= entries.size(); at += sizeof(Elf64_Sym)) {
    const auto entry = read_at<Elf64_Sym>(entries, at, "a symbol");
    if (entry.st_shndx == SHN_UNDEF && string_at(strings, entry.st_name) == symbol) return true;
  }
  return false;
}

}  // namespace gpuguard
