#include "gpu/fatbin.hpp"

#include <gtest/gtest.h>

#include <random>

#include "util/error.hpp"

namespace gpuguard {
namespace {

void put(std::string& bytes, size_t offset, std::uint64_t value, size_t size) {
  for (size_t i = 0; i < size; ++i) bytes[offset + i] = static_cast<char>(value >> 8 * i);
}

// One container of random images, whose names are added to `names`.
std::string random_fatbin(std::mt19937& random, std::string& names) {
  std::string bytes(16, '\0');
  for (auto count = 1 + random() % 4; count > 0; --count) {
    const size_t header = 64 + 8 * (random() % 9);
    const size_t payload = 8 * (random() % 20);
    const bool ptx = random() % 2 == 0;
    const auto architecture = 50 + random() % 80;
    const auto suffix = random() % 3;
    std::string entry(header + payload, '\0');
    put(entry, 0, ptx ? 1 : 2, 2);
    put(entry, 4, header, 4);
    put(entry, 8, payload, 8);
    put(entry, 28, architecture, 4);
    put(entry, 40, suffix << 20 | 0x11, 8);
    bytes += entry;
    names += (ptx ? "compute_" : "sm_") + std::to_string(architecture) +
             (suffix == 1   ? "a "
              : suffix == 2 ? "f "
                            : " ");
  }
  put(bytes, 0, 0x00100001BA55ED50, 8);
  put(bytes, 8, bytes.size() - 16, 8);
  return bytes;
}

TEST(Fatbin, ReadsBackWhatWasWrittenAndRefusesEveryTruncation) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    std::string written;
    const std::string bytes = random_fatbin(random, written);
    std::string read;
    const auto containers = read_containers(bytes + std::string(8, '\0') + bytes);
    ASSERT_EQ(containers.size(), 2U);
    for (const Image& image : containers[1].images) read += image.name() + " ";
    EXPECT_EQ(read, written);
    for (size_t size = 0; size < bytes.size(); ++size) {
      EXPECT_THROW(read_containers(bytes.substr(0, size)), Error) << size;
    }
  }
}

TEST(Fatbin, GivesAPlausibleAnswerOrAnErrorForAnyDamage) {
  std::mt19937 random(2);
  int refused = 0;
  for (int round = 0; round < 20000; ++round) {
    std::string names;
    std::string bytes = random_fatbin(random, names);
    put(bytes, random() % 60, random() % 2 == 0 ? ~0ULL : random(), 1 + random() % 8);
    try {
      for (const Container& container : read_containers(bytes)) {
        EXPECT_LE(container.images.size(), bytes.size() / 48);
      }
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 5000);
}

}  // namespace
}  // namespace gpuguard
