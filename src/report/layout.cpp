#include "report/layout.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace gpuguard::reporting {
namespace {

// Positions of blocks by start and end, so that one of no length makes way for its successor.
using Order = std::multimap<std::pair<double, double>, size_t>;

std::int64_t largest_total(const std::vector<Block>& blocks, const Order& order) {
  std::multimap<double, std::int64_t> ends;
  std::int64_t total = 0;
  std::int64_t largest = 0;
  for (const auto& [span, i] : order) {
    for (; !ends.empty() && ends.begin()->first <= span.first; ends.erase(ends.begin()))
      total -= ends.begin()->second;
    ends.emplace(blocks[i].end, blocks[i].size);
    total += blocks[i].size;
    largest = std::max(largest, total);
  }
  return largest;
}

class BlockStack {
 public:
  BlockStack(const std::vector<Block>& blocks, std::int64_t ceiling)
      : blocks_(blocks), ceiling_(ceiling) {
    layout_.pieces.resize(blocks.size());
  }

  void add(size_t index) {
    const Block& block = blocks_[index];
    const auto has_ended = [&](Place place) { return blocks_[place.block].end <= block.start; };
    places_.erase(std::remove_if(places_.begin(), places_.end(), has_ended), places_.end());
    const bool stays = block.carries_on && !layout_.pieces[index - 1].empty();
    const std::int64_t wanted = stays ? layout_.pieces[index - 1].back().bottom : find_gap(block);
    const auto above = std::find_if(places_.begin(), places_.end(),
                                    [&](Place place) { return place.bottom >= wanted; });
    const std::int64_t roof = above == places_.end() ? ceiling_ : above->bottom;
    places_.insert(above, {index, std::min(wanted, roof - block.size)});
    push_apart();
    for (const Place& place : places_) note_place(place, block.start);
  }

  Layout release() { return std::move(layout_); }

 private:
  struct Place {
    size_t block = 0;
    std::int64_t bottom = 0;
  };

  // The bottom of the lowest that holds it as it grows, or as it is, or else of the largest.
  std::int64_t find_gap(const Block& block) const {
    std::pair<std::int64_t, std::int64_t> largest;  // size and bottom
    for (const bool leaves_room : {true, false}) {
      const auto height = [&](const Block& one) {
        return std::max(one.size, leaves_room ? one.reach : 0);
      };
      std::int64_t level = 0;
      for (size_t i = 0; i <= places_.size(); ++i) {
        const std::int64_t gap = (i < places_.size() ? places_[i].bottom : ceiling_) - level;
        if (gap >= height(block)) return level;
        if (!leaves_room) largest = std::max(largest, {gap, level});
        if (i < places_.size())
          level = std::max(level, places_[i].bottom + height(blocks_[places_[i].block]));
      }
    }
    return largest.second;
  }

  // Upwards, and then back down from the ceiling.
  void push_apart() {
    std::int64_t level = 0;
    std::int64_t total = 0;
    for (Place& place : places_) {
      place.bottom = std::max(place.bottom, level);
      level = place.bottom + blocks_[place.block].size;
      total += blocks_[place.block].size;
    }
    level = std::max(ceiling_, total);
    for (auto place = places_.rbegin(); place != places_.rend(); ++place)
      level = place->bottom = std::min(place->bottom, level - blocks_[place->block].size);
  }

  void note_place(Place place, double now) {
    const Block& block = blocks_[place.block];
    std::vector<Piece>& pieces = layout_.pieces[place.block];
    if (!pieces.empty() && pieces.back().bottom == place.bottom) return;
    if (!pieces.empty() && pieces.back().start == now) pieces.pop_back();
    if (!pieces.empty()) pieces.back().end = now;
    pieces.push_back({now, block.end, place.bottom});
    layout_.top = std::max(layout_.top, place.bottom + block.size);
  }

  const std::vector<Block>& blocks_;
  const std::int64_t ceiling_;
  std::vector<Place> places_;  // from the bottom up
  Layout layout_;
};

}  // namespace

Layout lay_out(const std::vector<Block>& blocks, std::int64_t limit) {
  Order order;
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (blocks[i].size > 0) order.emplace(std::pair(blocks[i].start, blocks[i].end), i);
  }
  const std::int64_t total = largest_total(blocks, order);
  const std::int64_t roomy = total + total / 2;
  BlockStack stack(blocks, limit > 0 ? std::min(limit, roomy) : roomy);
  for (const auto& entry : order) stack.add(entry.second);
  return stack.release();
}

double tick_step(double length, int most) {
  double power = 1;
  while (power * most > length && power > 1e-9) power /= 10;
  while (10 * power * most <= length && power < 1e18) power *= 10;
  for (const double factor : {1, 2, 5}) {
    if (factor * power * most >= length) return factor * power;
  }
  return 10 * power;
}

}  // namespace gpuguard::reporting
