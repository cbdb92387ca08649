// Finds many fixed words in one pass, ignoring case.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

namespace gpuguard {

// Looks at `gram` bytes in every `stride`, and compares only the words that were entered under
// those bytes. So each `Word::text` needs at least gram + stride - 1 bytes.
template <class Word, size_t gram, size_t stride>
class WordIndex {
 public:
  // Keeps pointers into `words`.
  template <class Words>
  explicit WordIndex(const Words& words) {
    entries_.reserve(std::size(words) * stride + 1);
    entries_.emplace_back();
    for (const Word& word : words) {
      const size_t first = rarest_part(word.text);
      for (size_t offset = first; offset < first + stride; ++offset) {
        const std::uint32_t key = key_at(word.text.data() + offset);
        entries_.push_back({&word, key, static_cast<std::uint16_t>(offset), heads_[slot(key)]});
        heads_[slot(key)] = static_cast<std::uint16_t>(entries_.size() - 1);
      }
    }
  }

  // Calls found(word, position) for each occurrence.
  template <class Found>
  void search(std::string_view text, Found found) const {
    if (text.size() < gram) return;
    const size_t last = text.size() - gram;
    for (size_t at = 0; at <= last; at += stride) {
      // Nearly all of the time goes here, and -O1 keeps only so plain a loop in registers.
      while (heads_[slot(key_at(text.data() + at))] == 0) {
        if ((at += stride) > last) return;
      }
      const std::uint32_t key = key_at(text.data() + at);
      for (size_t next = heads_[slot(key)]; next != 0; next = entries_[next].next) {
        const Entry& entry = entries_[next];
        if (entry.key != key || entry.offset > at) continue;
        const size_t start = at - entry.offset;
        const std::string_view word = entry.word->text;
        if (start + word.size() <= text.size() && is_at(text.data() + start, word))
          found(*entry.word, start);
      }
    }
  }

 private:
  struct Entry {
    const Word* word = nullptr;
    std::uint32_t key = 0;
    std::uint16_t offset = 0;
    std::uint16_t next = 0;
  };

  // Setting bit 5 folds case. It also folds a few signs together, which no word depends on.
  static std::uint32_t key_at(const char* text) {
    if constexpr (gram == 3) {
      std::uint16_t pair = 0;
      std::memcpy(&pair, text, 2);
      return (pair | static_cast<unsigned char>(text[2]) << 16U) | 0x202020U;
    }
    std::uint32_t key = 0;
    std::memcpy(&key, text, 4);
    return key | 0x20202020U;
  }
  static size_t slot(std::uint32_t key) { return (key * 2654435761U) >> 17U; }
  // Where the last run of `stride` unused slots starts, or the longest run. Many words end alike,
  // in "failed" or "memory", and every such line would be compared with them all.
  size_t rarest_part(std::string_view word) const {
    const size_t last = word.size() - gram;
    size_t best = last + 1 - stride, longest = 0, run = 0;
    for (size_t at = last + 1; at-- > 0 && longest < stride;) {
      run = heads_[slot(key_at(word.data() + at))] == 0 ? run + 1 : 0;
      if (run <= longest) continue;
      longest = run;
      best = std::min(at, last + 1 - stride);
    }
    return best;
  }
  static bool is_at(const char* text, std::string_view word) {
    for (size_t i = 0; i + gram < word.size(); i += gram) {
      if (key_at(text + i) != key_at(word.data() + i)) return false;
    }
    return key_at(text + word.size() - gram) == key_at(word.data() + word.size() - gram);
  }

  std::array<std::uint16_t, 1U << 15U> heads_{};
  std::vector<Entry> entries_;
};

}  // namespace gpuguard
