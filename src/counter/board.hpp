// This process's way to the machine's TurnBoard.
#pragma once

#include "counter/turn_board.hpp"

namespace gpuguard::counter {

// The board's entry for a device that is counted. Null if the test has no board, or that is full.
TurnBoard::Card* card_on_board(int device);

}  // namespace gpuguard::counter
