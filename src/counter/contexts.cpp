#include "counter/contexts.hpp"

#include <cstdlib>

#include "counter/allocations.hpp"
#include "counter/pools.hpp"
#include "counter/table.hpp"
#include "counter/turns.hpp"

namespace gpuguard::counter {
namespace {

struct Context {
  Owner owner;
  int attachments;  // by cuCtxAttach; as many calls of cuCtxDetach leave it alive
};

struct Primary {
  Mutex changing;                        // held across the driver's call
  std::atomic<std::uint64_t> serial{0};  // 0 while it is not active
  std::atomic<Handle> handle{0};
  int users = 0;
};

struct Contexts {
  Mutex mutex;
  Table<Context> created;
  Table<int> green_ordinals;
  Primary primaries[CounterBlock::most_devices];  // by ordinal
  std::atomic<std::uint64_t> last_serial{0};
};
PerProcess<Contexts> contexts;

void add_contexts(int device, int count) {
  this_process().on[device].contexts += count;
  block().devices[device].contexts += count;
}

// A test that sets the number of work queues may do so only where it finds none set.
void note_own_choice_of_queues() {
  const char* queues = std::getenv("CUDA_DEVICE_MAX_CONNECTIONS");
  if (queues && std::atoi(queues) != block().work_queues) record_need_of_all_queues();
}

// `call` makes a context, and `record` is given its serial.
template <class Call, class Record>
Status make_context(int device, Call call, Record record) {
  for (Tries tries;;) {
    const Answer answer = Asking().ask(Request::context, device);
    if (answer == Answer::refuse) return {out_of_memory};
    if (answer == Answer::pending) add_contexts(device, 1);
    const Status status = [&] {
      const Starting starting(device);  // it may queue for longer than its launcher lives
      return block().lifeline.is_cut() ? Status{out_of_memory} : call();
    }();
    if (status == success) {
      record(++contexts.last_serial);
      confirm(device, 0);  // what is held now counts towards the peak with one more context
      ask_at_exit();
      note_own_choice_of_queues();
      join_turns(device);
      Asking().ask(Request::context_made, device);
    } else {
      add_contexts(device, -1);
    }
    if (!tries.is_to_repeat(status, device)) return status;
  }
}

void forget_context(const Owner& owner) {
  forget_allocations_of(owner);
  add_contexts(owner.device, -1);
  recount_pools();
}

// For a call that starts the device's primary context, unless that is active.
template <class Call>
Status retain_primary(int ordinal, Call call) {
  const int device = device_of(ordinal);
  if (device == no_device) return note(call());
  Primary& primary = contexts.primaries[ordinal];
  const Lock lock(primary.changing);
  const auto record = [&](std::uint64_t serial) { primary.serial = serial; };
  const Status status =
      primary.serial != 0 ? note(call(), device) : make_context(device, call, record);
  primary.users += status == success;
  return status;
}

// For one that may end it. Only the driver knows all its users, so the driver is asked if it did.
template <class Call>
Status release_primary(int ordinal, bool resets, Call call) {
  const int device = device_of(ordinal);
  if (device == no_device) return note(call());
  Primary& primary = contexts.primaries[ordinal];
  const Lock lock(primary.changing);
  if (resets || primary.users == 1) note_leaving();
  const Status status = call();
  primary.users -= status == success && !resets;
  unsigned flags = 0;
  int is_active = 1;
  DRIVER(cuDevicePrimaryCtxGetState)(ordinal, &flags, &is_active);
  if (!is_active && primary.serial != 0) {
    forget_context({device, ordinal, primary.serial.exchange(0)});
  }
  return note(status, device);
}

template <class Call>
Status create_context(const Handle* result, int ordinal, Call call) {
  const int device = device_of(ordinal);
  if (device == no_device) return note(call());
  return make_context(device, call, [&](std::uint64_t serial) {
    const Lock lock(contexts.mutex);
    contexts.created.put(*result, {{device, ordinal, serial}, 0});
  });
}

// Its entry goes first, because another thread may get the handle as soon as the driver is done.
template <class Call>
Status destroy_context(Handle handle, bool only_detaches, Call call) {
  Context context{};
  bool ends = false;
  {
    const Lock lock(contexts.mutex);
    Context* found = contexts.created.find(handle);
    if (found && only_detaches && found->attachments > 0) {
      --found->attachments;
    } else {
      ends = contexts.created.remove(handle, &context);
    }
  }
  if (ends) note_leaving();
  const Status status = call();
  if (ends && status == success) {
    forget_context(context.owner);
  } else if (ends) {
    const Lock lock(contexts.mutex);
    contexts.created.put(handle, context);
  }
  return note(status);
}

bool find_owner(Handle handle, Owner* owner) {
  for (int ordinal = 0; ordinal < CounterBlock::most_devices; ++ordinal) {
    const Primary& primary = contexts.primaries[ordinal];
    if (primary.handle != handle || primary.serial == 0) continue;
    *owner = {device_of(ordinal), ordinal, primary.serial};
    return true;
  }
  const Lock lock(contexts.mutex);
  const Context* context = contexts.created.find(handle);
  if (context) *owner = context->owner;
  return context != nullptr;
}

}  // namespace

Owner current_owner() {
  Owner owner;
  Handle handle = 0;
  if (DRIVER(cuCtxGetCurrent)(&handle) != success || handle == 0 || find_owner(handle, &owner)) {
    return owner;
  }
  // A green context, whose memory is the primary's.
  int ordinal = 0;
  if (DRIVER(cuCtxGetDevice)(&ordinal) != success || device_of(ordinal) == no_device) return owner;
  return {device_of(ordinal), ordinal, contexts.primaries[ordinal].serial};
}

Owner owner_of_stream(Handle stream) {
  Owner owner;
  Handle handle = 0;
  if (DRIVER(cuStreamGetCtx)(stream, &handle) == success && find_owner(handle, &owner))
    return owner;
  return current_owner();
}

WRAP(cuDevicePrimaryCtxRetain, 12000, Handle* result, int ordinal) {
  return retain_primary(ordinal, [&] {
    const Status status = DRIVER(cuDevicePrimaryCtxRetain)(result, ordinal);
    if (status == success && device_of(ordinal) != no_device) {
      contexts.primaries[ordinal].handle = *result;
    }
    return status;
  });
}

#define WRAP_PRIMARY_END(symbol, version, resets)                                     \
  WRAP(symbol, version, int ordinal) {                                                \
    return release_primary(ordinal, resets, [&] { return DRIVER(symbol)(ordinal); }); \
  }
WRAP_PRIMARY_END(cuDevicePrimaryCtxRelease, 10020, false)
WRAP_PRIMARY_END(cuDevicePrimaryCtxRelease_v2, 12000, false)
WRAP_PRIMARY_END(cuDevicePrimaryCtxReset, 10020, true)
WRAP_PRIMARY_END(cuDevicePrimaryCtxReset_v2, 12000, true)

// A green context is a part of the primary one, which it retains.
WRAP(cuGreenCtxCreate, 12040, Handle* result, Handle resources, int ordinal, unsigned flags) {
  const Status status = retain_primary(
      ordinal, [&] { return DRIVER(cuGreenCtxCreate)(result, resources, ordinal, flags); });
  const Lock lock(contexts.mutex);
  if (status == success) contexts.green_ordinals.put(*result, ordinal);
  return status;
}

WRAP(cuGreenCtxDestroy, 12040, Handle handle) {
  int ordinal = -1;
  {
    const Lock lock(contexts.mutex);
    contexts.green_ordinals.remove(handle, &ordinal);
  }
  return release_primary(ordinal, false, [&] { return DRIVER(cuGreenCtxDestroy)(handle); });
}

WRAP(cuCtxCreate, 3000, Handle* result, unsigned flags, int ordinal) {
  return create_context(result, ordinal,
                        [&] { return DRIVER(cuCtxCreate)(result, flags, ordinal); });
}

WRAP(cuCtxCreate_v2, 11030, Handle* result, unsigned flags, int ordinal) {
  return create_context(result, ordinal,
                        [&] { return DRIVER(cuCtxCreate_v2)(result, flags, ordinal); });
}

WRAP(cuCtxCreate_v3, 12000, Handle* result, void* limits, int count, unsigned flags, int ordinal) {
  return create_context(result, ordinal, [&] {
    return DRIVER(cuCtxCreate_v3)(result, limits, count, flags, ordinal);
  });
}

WRAP(cuCtxCreate_v4, 12050, Handle* result, void* parameters, unsigned flags, int ordinal) {
  return create_context(result, ordinal,
                        [&] { return DRIVER(cuCtxCreate_v4)(result, parameters, flags, ordinal); });
}

WRAP(cuCtxAttach, 12000, Handle* result, unsigned flags) {
  const Status status = DRIVER(cuCtxAttach)(result, flags);
  const Lock lock(contexts.mutex);
  Context* context = status == success ? contexts.created.find(*result) : nullptr;
  if (context) ++context->attachments;
  return status;
}

#define WRAP_CONTEXT_END(symbol, version, only_detaches)                                   \
  WRAP(symbol, version, Handle handle) {                                                   \
    return destroy_context(handle, only_detaches, [&] { return DRIVER(symbol)(handle); }); \
  }
WRAP_CONTEXT_END(cuCtxDestroy, 3020, false)
WRAP_CONTEXT_END(cuCtxDestroy_v2, 12000, false)
WRAP_CONTEXT_END(cuCtxDetach, 12000, true)

}  // namespace gpuguard::counter
