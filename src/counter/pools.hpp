// Memory that the driver keeps in reserve: the pools behind cuMemAllocAsync, and each device's
// memory for graphs. What counts is what they have taken from the card, which only the driver
// knows.
#pragma once

#include "counter/accounts.hpp"

namespace gpuguard::counter {

// Call after anything at which a pool may give memory back.
void recount_pools();

// Call before `address` is freed. Returns its pool, or 0, to be passed on if the driver agrees.
Handle leave_pool(Handle address);
void note_pool_free(Handle pool);

// The key under which a device's memory for graphs is a pool. The device must be counted.
Handle graph_pool(int ordinal);

// Brackets a call that takes `size` bytes out of a pool. `may_use_all` says that they may be the
// very bytes that are in use now, as when a graph is launched again.
class PoolUse {
 public:
  // Returns false if the launcher refuses.
  bool begin(Handle pool, Bytes size, bool may_use_all = false);
  void end();
  int device() const { return device_; }
  Bytes asked() const { return asked_; }

 private:
  Handle pool_ = 0;
  int device_ = no_device;
  Bytes asked_ = 0;
};

}  // namespace gpuguard::counter
