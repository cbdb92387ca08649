#include "counter/turns.hpp"

#include "counter/board.hpp"
#include "counter/launcher.hpp"
#include "counter/record.hpp"
#include "counter/system.hpp"
#include "counter/table.hpp"
#include "counter/turn_queue.hpp"

namespace gpuguard::counter {

// This process's place at one card.
struct Seat {
  enum class Round { none, begun };

  std::atomic<TurnBoard::Card*> card{nullptr};
  std::atomic<bool> has_visited{false};
  // If not, a call reads no clock and takes no lock.
  std::atomic<bool> has_company{false};
  // Held while a thread waits for a turn, so that the process's other threads wait behind it.
  Mutex queueing;

  Mutex mutex;  // for the rest
  Nanoseconds company_seen_at = 0;
  Pace pace;
  Round round = Round::none;
  Nanoseconds round_began_at = 0;
  Nanoseconds round_ended_at = 0;
  Nanoseconds turn_began_at = 0;  // 0 unless it has had a turn that is yet to be judged
  Nanoseconds turn_used_until = 0;
  int rounds_in_turn = 0;
};

namespace {

// A process that waits its turn shows itself only when it begins to.
constexpr Nanoseconds company_lingers = 25 * turn_length;
constexpr int several_devices = -2;
constexpr auto unordered = std::memory_order_relaxed;

struct Seats {
  Mutex joining;
  std::uint64_t process = 0;  // as the board knows it. A pid may be another's in a container.
  std::atomic<int> only_device{no_device};
  Seat at[CounterBlock::most_devices];
};
PerProcess<Seats> seats;

Seat* current_seat() {
  int device = seats.only_device.load(std::memory_order_acquire);
  if (device == several_devices) {
    int ordinal = 0;
    Handle context = 0;
    DRIVER(cuCtxGetCurrent)(&context);
    const bool is_known = context != 0 && DRIVER(cuCtxGetDevice)(&ordinal) == success;
    device = is_known ? device_of(ordinal) : no_device;
  }
  return device != no_device && seats.at[device].card.load(unordered) ? &seats.at[device] : nullptr;
}

// Returns whether another process has been here since this one last was. One that came before its
// first visit may be long gone.
bool visit(Seat& seat) {
  TurnBoard::Card& card = *seat.card.load(unordered);
  if (card.last_visitor.load(unordered) == seats.process) return false;
  card.last_visitor = seats.process;
  return seat.has_visited.exchange(true);
}

bool do_others_take_turns(const TurnBoard::Card& card) {
  const std::uint64_t holder = card.holder;
  return card.next_ticket != card.front ||
         (holder != TurnBoard::Card::everyone && holder != seats.process);
}

// Returns whether the process is to ask for a turn of its own.
bool begin_call(Seat& seat, bool has_met_company, Nanoseconds now) {
  const TurnBoard::Card& card = *seat.card;
  const Lock lock(seat.mutex);
  if (has_met_company) seat.company_seen_at = now;
  seat.has_company.store(now - seat.company_seen_at < company_lingers, unordered);
  if (seat.round == Seat::Round::none) {
    const bool is_crowded =
        seat.company_seen_at > seat.round_began_at || do_others_take_turns(card);
    seat.pace.note_round(now - seat.round_ended_at, is_crowded);
    seat.round = Seat::Round::begun;
    seat.round_began_at = now;
  }
  if (seat.turn_began_at != 0 && card.holder != seats.process) {
    seat.pace.note_turn(seat.rounds_in_turn, seat.turn_used_until - seat.turn_began_at);
    if (!do_others_take_turns(card)) seat.pace.note_no_rival();
    seat.turn_began_at = 0;
  }
  return seat.pace.wants_turns();
}

void await_turn(Seat& seat, bool wants_own) {
  TurnBoard::Card& card = *seat.card;
  const auto may_go = [&] {
    const std::uint64_t holder = card.holder;
    return holder == seats.process || (holder == TurnBoard::Card::everyone && !wants_own);
  };
  if (may_go()) return;
  const KeepErrno keep_errno;
  TurnQueue queue(card, block());
  if (!wants_own) return queue.await_open_turn();

  // The thread that has the lock may be in a signal's handler for good, or be this very one.
  const TimedLock queueing(seat.queueing, longest_wait_for_own_turn);
  const auto still_wants_turns = [&] {
    const Lock lock(seat.mutex);
    return seat.pace.wants_turns();
  };
  if (may_go() || !still_wants_turns()) return;
  const bool has_turn = queueing.is_held() && queue.await_own_turn(seats.process);
  const Lock lock(seat.mutex);
  if (!has_turn) return seat.pace.step_aside();
  seat.turn_began_at = seat.turn_used_until = nanoseconds_now();
  seat.rounds_in_turn = 0;
}

// Keeps the turn from counting as idle, if this process has a part in it.
void stay_busy(Seat& seat, Nanoseconds now, bool is_in_call) {
  TurnBoard::Card& card = *seat.card;
  const std::uint64_t holder = card.holder;
  if (holder != seats.process && holder != TurnBoard::Card::everyone) return;
  const Nanoseconds pause = holder == seats.process ? longest_pause : longest_open_pause;
  card.busy_until.store(now + (is_in_call ? turn_length : pause), unordered);
  card.active_test.store(block().token, unordered);
  // While one rank has the card, the test is charged, although others may wait. Otherwise a test
  // of which some rank always waits would never run out of time.
  raise_to(block().queue_noted_at, now);
}

void end_call(Seat& seat, bool ends_round, Nanoseconds now) {
  const Lock lock(seat.mutex);
  const bool is_own_turn = seat.card.load()->holder == seats.process;
  if (is_own_turn) seat.turn_used_until = now;
  if (!ends_round) return;
  if (is_own_turn && seat.round == Seat::Round::begun) ++seat.rounds_in_turn;
  seat.round = Seat::Round::none;
  seat.round_ended_at = now;
}

}  // namespace

// The clients of MPS share one context, so the card has nothing to change.
void join_turns(int device) {
  TurnBoard::Card* card = is_mps_client() ? nullptr : card_on_board(device);
  if (!card) return;
  const Lock lock(seats.joining);
  if (seats.at[device].card) return;
  seats.process = spread(block().token + getpid()) | 1;
  seats.at[device].card = card;
  seats.only_device = seats.only_device == no_device ? device : several_devices;
}

CardUse::CardUse(Kind kind) : kind_(kind) {
  Seat* seat = current_seat();
  if (!seat) return;
  const bool submits = kind != Kind::awaits;
  const bool has_met_company = submits && visit(*seat);
  if (!has_met_company && !seat->has_company.load(unordered)) return;

  seat_ = seat;
  began_ = nanoseconds_now();
  if (submits) {
    await_turn(*seat, begin_call(*seat, has_met_company, began_));
    own_record()->contended_calls.fetch_add(1, unordered);
  }
  stay_busy(*seat, submits ? nanoseconds_now() : began_, true);
}

CardUse::~CardUse() {
  if (!seat_) return;
  const Nanoseconds now = nanoseconds_now();
  stay_busy(*seat_, now, false);
  end_call(*seat_, kind_ != Kind::submits, now);
  own_record()->contended_time.fetch_add(now - began_, unordered);
}

}  // namespace gpuguard::counter
