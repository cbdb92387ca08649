#include "diagnose/log_file.hpp"

#include <fcntl.h>

#include <cstdint>

#include "util/error.hpp"
#include "util/system.hpp"

namespace gpuguard {
namespace {

enum class Encoding : std::uint8_t { utf8, utf16_little, utf16_big };

// Fills `buffer` unless the input ends first, so that no piece splits a UTF-16 unit.
size_t fill_buffer(int fd, std::string& buffer, const std::string& name) {
  size_t size = 0;
  while (size < buffer.size()) {
    const ssize_t count = read(fd, buffer.data() + size, buffer.size() - size);
    if (count == 0) break;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0 && errno == EISDIR) {
      throw bad_input(name + " is a directory, not a log",
                      "gpuguard explain <build>/Testing/Temporary/LastTest.log");
    }
    if (count < 0) throw system_error("cannot read " + name);
    size += static_cast<size_t>(count);
  }
  return size;
}

void refuse_other_formats(std::string_view start, const std::string& name) {
  constexpr std::pair<std::string_view, const char*> packers[] = {
      {"\x1f\x8b", "gzip -dc"}, {"PK\x03\x04", "unzip -p"},       {"\xfd\x37zXZ", "xz -dc"},
      {"BZh91AY", "bzip2 -dc"}, {"\x28\xb5\x2f\xfd", "zstd -dc"},
  };
  for (const auto& [magic, command] : packers) {
    if (starts_with(start, magic))
      throw bad_input(name + " is compressed", command + std::string(" <log> | gpuguard explain"));
  }
  if (starts_with(start, "\177ELF"))
    throw bad_input(name + " is a program, not a log", "<program> 2>&1 | gpuguard explain");
}

// Takes the byte order mark off `start`.
Encoding detect_encoding(std::string_view& start) {
  if (starts_with(start, "\xef\xbb\xbf")) {
    start.remove_prefix(3);
  } else if (starts_with(start, "\xff\xfe") || starts_with(start, "\xfe\xff")) {
    const bool is_little = start[0] == '\xff';
    start.remove_prefix(2);
    return is_little ? Encoding::utf16_little : Encoding::utf16_big;
  } else if (start.size() >= 16) {
    unsigned zeros = 0;
    for (unsigned i = 0; i < 16; ++i) zeros |= start[i] == '\0' ? 1U << i : 0U;
    if (zeros == 0xaaaa) return Encoding::utf16_little;
    if (zeros == 0x5555) return Encoding::utf16_big;
  }
  return Encoding::utf8;
}

// Characters beyond the basic plane come out as question marks.
size_t decode_utf16(std::string_view bytes, Encoding encoding, char* text) {
  const size_t high = encoding == Encoding::utf16_little ? 1 : 0;
  size_t size = 0;
  const auto put = [&](unsigned byte) { text[size++] = static_cast<char>(byte); };
  for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
    const unsigned unit = static_cast<unsigned char>(bytes[i + high]) * 256U +
                          static_cast<unsigned char>(bytes[i + 1 - high]);
    if (unit < 0x80 || (unit >= 0xd800 && unit < 0xe000)) {
      put(unit < 0x80 ? unit : '?');
      continue;
    }
    if (unit >= 0x800) put(0xe0U | unit >> 12U);
    put(unit >= 0x800 ? 0x80U | (unit >> 6U & 0x3fU) : 0xc0U | unit >> 6U);
    put(0x80U | (unit & 0x3fU));
  }
  return size;
}

// A progress line that a terminal would overwrite is a line of its own.
void end_lines_at_returns(char* text, size_t size) {
  char* const end = text + size;
  while ((text = static_cast<char*>(std::memchr(text, '\r', static_cast<size_t>(end - text)))))
    if (++text == end || *text != '\n') text[-1] = '\n';
}

// Text copied from a web page has no-break spaces. Returns the new size.
size_t use_plain_spaces(char* text, size_t size) {
  const size_t first = std::string_view(text, size).find("\xc2\xa0");
  if (first == std::string_view::npos) return size;
  size_t kept = first;
  for (size_t i = first; i < size; ++i) {
    const bool is_space = text[i] == '\xc2' && i + 1 < size && text[i + 1] == '\xa0';
    text[kept++] = is_space ? ' ' : text[i];
    if (is_space) ++i;
  }
  return kept;
}

}  // namespace

void read_log_file(const std::string& path, const std::function<void(std::string_view)>& take) {
  const bool is_input = path == "-";
  const std::string name = is_input ? "standard input" : path;
  const Descriptor file(is_input ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw system_error("cannot read " + name);

  std::string buffer(size_t{1} << 16U, '\0'), decoded(buffer.size() * 2, '\0');
  std::optional<Encoding> encoding;
  bool has_text = false;
  while (const size_t filled = fill_buffer(file.get(), buffer, name)) {
    std::string_view bytes(buffer.data(), filled);
    if (!encoding) {
      refuse_other_formats(bytes, name);
      encoding = detect_encoding(bytes);
    }
    char* text = buffer.data() + (filled - bytes.size());
    size_t size = bytes.size();
    if (*encoding != Encoding::utf8) {
      text = decoded.data();
      size = decode_utf16(bytes, *encoding, text);
    }
    size = use_plain_spaces(text, size);
    end_lines_at_returns(text, size);
    for (size_t i = 0; i < size && !has_text; ++i)
      has_text = static_cast<unsigned char>(text[i]) > ' ';
    take({text, size});
    if (filled < buffer.size()) break;
  }
  if (!has_text) {
    throw bad_input(name + " is empty", "ctest --output-on-failure 2>&1 | gpuguard explain");
  }
}

}  // namespace gpuguard
