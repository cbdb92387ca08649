#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "exec/journal.hpp"
#include "model/notice.hpp"
#include "report/alone.hpp"
#include "report/layout.hpp"
#include "report/markup.hpp"
#include "report/occupancy.hpp"

namespace gpuguard::reporting {
namespace {

// Blocks as a scheduler would start them: each as soon as it fits under `limit`. Some grow halfway.
std::vector<Block> scheduled(unsigned seed, std::int64_t limit, std::int64_t largest) {
  std::mt19937 random(seed);
  std::vector<Block> blocks;
  for (double now = 0; blocks.size() < 200; now += static_cast<double>(random() % 2)) {
    const auto size = 1 + static_cast<std::int64_t>(random()) % largest;
    std::int64_t total = size;
    for (const Block& block : blocks) total += block.end > now ? block.size : 0;
    if (total > limit) continue;
    const double middle = now + static_cast<double>(random() % 3);
    const bool grows = middle > now;
    if (grows) blocks.push_back({now, middle, (size + 1) / 2, size});
    blocks.push_back({middle, middle + static_cast<double>(random() % 20), size, size, grows});
  }
  return blocks;
}

void expect_whole_and_apart(const std::vector<Block>& blocks, const Layout& layout) {
  std::vector<std::pair<Piece, std::int64_t>> placed;
  for (size_t i = 0; i < blocks.size(); ++i) {
    double time = blocks[i].start;
    for (const Piece& piece : layout.pieces[i]) {
      const std::int64_t top = piece.bottom + blocks[i].size;
      ASSERT_EQ(piece.start, time);
      ASSERT_GE(piece.bottom, 0);
      ASSERT_LE(top, layout.top);
      for (const auto& [other, other_top] : placed) {
        ASSERT_FALSE(std::max(other.start, piece.start) < std::min(other.end, piece.end) &&
                     other.bottom < top && piece.bottom < other_top);
      }
      placed.emplace_back(piece, top);
      time = piece.end;
    }
    ASSERT_EQ(time, blocks[i].end);
  }
}

TEST(Layout, BlocksNeverOverlapAndStayUnderTheLimit) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    const std::vector<Block> blocks = scheduled(seed, 8000, 8000 >> seed % 6);
    const Layout layout = lay_out(blocks, 8000);
    expect_whole_and_apart(blocks, layout);
    EXPECT_LE(layout.top, 8000);
  }
}

TEST(Layout, BlocksNeverOverlapOnAnOverfullOrUnknownCard) {
  const std::vector<Block> blocks = scheduled(1, 8000, 2000);
  for (const std::int64_t limit : {0, 1000}) expect_whole_and_apart(blocks, lay_out(blocks, limit));
}

TEST(Layout, ABlockIsPushedOnlyWhereNoGapHoldsItsNeighbour) {
  const std::vector<Block> blocks = {{0, 1, 3}, {0, 5, 4}, {2, 5, 5}};
  EXPECT_EQ(lay_out(blocks, 10).pieces[1].size(), 2U);
  EXPECT_EQ(lay_out(blocks, 12).pieces[1].size(), 1U);
}

TEST(Layout, ABlockIsLeftRoomToGrow) {
  const Layout layout = lay_out({{0, 2, 1, 5}, {2, 4, 5, 5, true}, {1, 4, 2}}, 10);
  EXPECT_EQ(layout.pieces[1].at(0).bottom, 0);
  ASSERT_EQ(layout.pieces[2].size(), 1U);
  EXPECT_EQ(layout.pieces[2][0].bottom, 5);
}

TEST(Layout, OnlyAnOverfullMomentPassesTheLimit) {
  const Layout layout = lay_out({{0, 1, 3}, {0, 5, 4}, {2, 5, 5}, {6, 7, 14}}, 10);
  EXPECT_EQ(layout.top, 14);
  for (const Piece& piece : layout.pieces[2]) EXPECT_LE(piece.bottom + 5, 10);
}

TEST(Layout, TicksAreRound) {
  EXPECT_DOUBLE_EQ(tick_step(26.7, 7), 5);
  EXPECT_DOUBLE_EQ(tick_step(140, 6), 50);
  EXPECT_DOUBLE_EQ(tick_step(0.01, 7), 0.002);
}

TEST(Occupancy, AKilledTestEndsBeforeOneThatNeedsItsMemory) {
  History history;
  history.run.devices.emplace_back().total = 8000;
  history.wall = 9;
  for (const Mib size : {5000, 1000, 4000}) {
    Attempt& attempt = history.attempts.emplace_back();
    attempt.test = std::to_string(size);
    attempt.verdict = size == 5000 ? "killed" : "running";
    attempt.start = static_cast<double>(history.attempts.size());
    attempt.end = history.wall;
    attempt.most = {attempt.start, attempt.end, {0}, {size}};
    attempt.stages = {attempt.most};
  }
  settle_ends(history);
  EXPECT_EQ(history.attempts[0].end, 3);
  EXPECT_EQ(usage_of(history)[0].claimed, 6000);
}

TEST(Summary, NamesEveryTestThatWasRunAgain) {
  Notices notices;
  for (const char* test : {"a", "b", "c", "d", "e"}) {
    notices.push_back({"gpu-rerun", test, "why"});
    notices.push_back({"gpu-ran-alone", test, "why"});
  }
  EXPECT_EQ(summarize(notices, Settings()),
            "gpuguard: gpu-ran-alone: a, b, c and 2 more: why\n"
            "gpuguard: gpu-rerun: a, b, c, d, e: why\n");
}

TEST(Summary, TellsOfRunningAloneOnlyWhatIsNews) {
  gpuguard::Run run;
  run.jobs = 2;
  const auto notices = [&](const std::string& why, const std::string& other_device) {
    const std::vector<Record> journal = {
        parse_event("event=grow,test=a,devices=0,shares=9,alone=1,why_alone=" + why, ""),
        parse_event("event=start,test=b,shares=1,devices=" + other_device, "")};
    return alone_notices(run, journal).size();
  };
  for (const char* why :
       {"exclusive-mode", "unknown-card", "pool", "uncounted", "no-rerun", "unknown-limit"}) {
    EXPECT_EQ(notices(why, "0"), 1U) << why;
    EXPECT_EQ(notices(why, "1"), 0U) << why;
  }
  for (const char* why : {"exclusive", "no-mps", "rerun"}) {
    EXPECT_EQ(notices(why, "0"), 0U) << why;
    EXPECT_FALSE(alone_reason(why, run).remedy.empty()) << why;
  }
}

TEST(Markup, TextStaysText) {
  EXPECT_EQ(escaped("<a b='c' d=\"&\">"), "&#60;a b=&#39;c&#39; d=&#34;&#38;&#34;&#62;");
  EXPECT_EQ(legible("größe 名 🙂\t\r\n\x1b[1;31mred\x1b[0m"), "größe 名 🙂\t\nred");
  // Stray, cut short, overlong, a surrogate, past U+10FFFF, and controls.
  for (const char* bad : {"\x80", "\xE2", "\xE0\x80\xBC", "\xED\xA0\x80", "\xF4\x90\x80\x80",
                          "\xC2\x9B", "\x1b", "\x7F"}) {
    EXPECT_EQ(legible(bad + std::string("<")), "\xEF\xBF\xBD<");
  }
}

}  // namespace
}  // namespace gpuguard::reporting
