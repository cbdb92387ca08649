// Decides which devices each test gets and how much of them.
#pragma once

#include <string>
#include <vector>

#include "ctest/test_list.hpp"
#include "ctest/ticket.hpp"
#include "model/device.hpp"
#include "schedule/demand.hpp"

namespace gpuguard {

class Placer {
 public:
  // `why_none` explains an empty list of devices. `may_pool` allows CTest to pick devices.
  Placer(std::vector<Device> devices, std::vector<Mib> budgets, const Settings& settings,
         std::string why_none, bool may_pool, int driver = 0);

  // A ticket for each test, in order.
  std::vector<Ticket> place(const std::vector<Test>& tests);
  bool pooled() const { return pooled_; }
  const std::vector<Mib>& budgets() const { return budgets_; }

 private:
  bool can_pool(const std::vector<Test>& tests) const;
  Ticket place_one(const Test& test);
  std::vector<size_t> candidates_for(const Test& test) const;
  void choose_devices(const Test& test, std::vector<size_t> candidates, Ticket& ticket) const;
  void assign(const Test& test, int nth, size_t position, Ticket& ticket) const;
  Demand demand(const Test& test, int nth, size_t position) const;

  std::vector<Device> devices_;
  std::vector<Mib> budgets_;
  std::vector<Mib> contexts_;
  std::vector<double> load_;
  std::string why_none_;
  bool pooled_;
  int driver_;
};

}  // namespace gpuguard
