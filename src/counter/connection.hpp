// How a process finds its test's block, and asks the launcher through it.
#pragma once

#include "counter/block.hpp"

namespace gpuguard::counter {

using Request = CounterBlock::Request;
using Answer = CounterBlock::Answer;

// Null outside a guarded test, on another node, and where pids mean something else than they do to
// the launcher. A forked child keeps the block.
CounterBlock* attach_block();

bool is_launcher_there(const CounterBlock& block);

// Sleeps until the answer comes. If the launcher is gone it is `pending`, or `refuse` if the
// lifeline is cut. No other thread may use `entry` for a request meanwhile.
Answer ask_launcher(CounterBlock& block, CounterBlock::Process& entry, Request request, int device,
                    std::int64_t bytes);

}  // namespace gpuguard::counter
