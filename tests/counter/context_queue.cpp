// The counter in a card's queue for contexts, with this process playing the others in it. It runs
// on the stand-in driver. A case that waits for something ends by an alarm if that never comes.
//
// Usage: context_queue <case>
#include <fcntl.h>
#include <sys/wait.h>

#include <random>

#include "counter/turn_board.hpp"
#include "own_launcher.hpp"

namespace {

using gpuguard::TurnBoard;

constexpr std::int64_t standstill = 500'000'000;

TurnBoard* board = nullptr;
TurnBoard::ContextQueue* queue = nullptr;

// With no launcher, the counter goes on by itself. Its card takes the first place on the board.
void make_board() {
  block->launcher = 0;
  block->turn_board = shmget(IPC_PRIVATE, sizeof(TurnBoard), 0600);
  block->has_turn_board = true;
  block->contexts_at_once = 2;
  board = static_cast<TurnBoard*>(shmat(block->turn_board, nullptr, 0));
  shmctl(block->turn_board, IPC_RMID, nullptr);
  queue = &board->cards[0].context_queue;
}

// A process makes a context, and `meanwhile` is called over and over until it is in the driver.
// Returns how many tickets counted as served at that moment.
template <class Work>
std::uint32_t served_on_entry(Work meanwhile) {
  const std::string gate = std::getenv("STANDIN_DIR") + std::string("/gate");
  setenv("STANDIN_CONTEXT_GATE", gate.c_str(), 1);
  const pid_t child = fork();
  if (child == 0) _exit(cuInit(0) != 0 || cuDevicePrimaryCtxRetain(&primary, 1) != 0);
  while (access(gate.c_str(), F_OK) != 0) {
    meanwhile();
    usleep(100);
  }
  const std::uint32_t on_entry = queue->served;
  unlink(gate.c_str());
  int status = 1;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
  return on_entry;
}

// The others never come out, like those that are stopped or dead.
std::uint32_t served_on_entry_behind(std::uint32_t others) {
  queue->issued = queue->served + others;
  return served_on_entry([] {});
}

void free_place() {
  make_board();
  EXPECT(served_on_entry_behind(1) == 0 && block->queued == 0);
  EXPECT(queue->served == 2);  // the one before it no longer holds anyone up
}

void one_leaves() {
  make_board();
  queue->issued = 2;
  const auto leave_once_it_waits = [] {
    if (block->queued > 0 && queue->served == 0) queue->served = 1;
  };
  EXPECT(served_on_entry(leave_once_it_waits) == 1);
}

void nobody_leaves() {
  make_board();
  EXPECT(served_on_entry_behind(40) == 41);
  EXPECT(block->queued >= standstill && block->past_queue == 0);
}

void its_own_test_is_inside() {
  make_board();
  block->past_queue = 1;
  EXPECT(served_on_entry_behind(40) == 0 && block->queued == 0);
}

void its_own_test_goes_in() {
  make_board();
  queue->issued = 40;
  EXPECT(served_on_entry([] { block->past_queue |= block->queued > 0; }) == 0);
}

void queue_of_another_card() {
  make_board();
  board->cards[0].name = 42;
  EXPECT(served_on_entry_behind(40) == 0 && block->queued == 0);
  EXPECT(board->cards[1].context_queue.served == 1);
}

void told_not_to_queue() {
  make_board();
  block->contexts_at_once = 0;
  EXPECT(served_on_entry_behind(40) == 0 && queue->issued == 40);
}

void eager_loading() {
  make_board();
  EXPECT(served_on_entry_behind(40) == 0 && queue->issued == 40);
}

void numbers_that_wrap_around() {
  make_board();
  queue->served = UINT32_MAX;
  EXPECT(served_on_entry_behind(1) == UINT32_MAX && queue->served == 1);
}

// The queue keeps changing, and the process never comes to its front.
void damaged_board() {
  make_board();
  queue->issued = 1000;
  std::mt19937 chance(1);
  served_on_entry([&] { queue->served = chance() % 900; });
  EXPECT(block->queued >= standstill);
}

}  // namespace

int main(int, char** argv) {
  run_case(argv[1],
           {CASE(free_place), CASE(one_leaves), CASE(nobody_leaves), CASE(its_own_test_is_inside),
            CASE(its_own_test_goes_in), CASE(queue_of_another_card), CASE(told_not_to_queue),
            CASE(eager_loading), CASE(numbers_that_wrap_around), CASE(damaged_board)});
}
