#include "counter/board.hpp"

#include <cstring>

#include "counter/launcher.hpp"
#include "counter/system.hpp"
#include "counter/table.hpp"

namespace gpuguard::counter {
namespace {

// A forked child keeps it.
std::atomic<TurnBoard*> attached_board{nullptr};

TurnBoard* find_board() {
  if (attached_board || !block().has_turn_board) return attached_board;
  auto* board = static_cast<TurnBoard*>(attach_segment(block().turn_board, sizeof(TurnBoard)));
  TurnBoard* none = nullptr;
  if (board && !attached_board.compare_exchange_strong(none, board)) shmdt(board);
  return attached_board;
}

}  // namespace

TurnBoard::Card* card_on_board(int device) {
  const KeepErrno keep_errno;
  TurnBoard* board = find_board();
  if (!board) return nullptr;
  std::uint64_t halves[2];
  std::memcpy(halves, block().devices[device].uuid, sizeof halves);
  const std::uint64_t name = (spread(halves[0]) ^ halves[1]) | 1;
  for (TurnBoard::Card& card : board->cards) {
    std::uint64_t found = 0;
    if (card.name.compare_exchange_strong(found, name) || found == name) return &card;
  }
  return nullptr;
}

}  // namespace gpuguard::counter
