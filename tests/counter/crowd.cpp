// Run as a guarded test on a machine with one GPU, this prints how many tickets that card's queue
// for contexts has issued. For some seconds it then plays a long queue, which keeps moving.
//
// Usage: crowd <seconds> [<file to make once the queue is long>]
#include <sys/shm.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "counter/block.hpp"
#include "counter/turn_board.hpp"

using gpuguard::CounterBlock;
using gpuguard::TurnBoard;

int main(int argc, char** argv) {
  const int id = std::atoi(std::getenv(CounterBlock::variable));
  const auto* block = static_cast<CounterBlock*>(shmat(id, nullptr, 0));
  auto* board = static_cast<TurnBoard*>(shmat(block->turn_board, nullptr, 0));
  TurnBoard::ContextQueue& queue = board->cards[0].context_queue;
  std::printf("%u tickets\n", queue.issued.load());

  constexpr int steps_in_a_second = 10;
  const int steps = steps_in_a_second * std::atoi(argv[1]);
  queue.issued += steps;
  if (argc > 2) std::ofstream(argv[2]).close();
  for (int step = 0; step < steps; ++step) {
    usleep(1'000'000 / steps_in_a_second);
    ++queue.served;
  }
}
