// The machine's claims: one file each in GPUGUARD_STATE_DIR, locked by the test that it is for.
// The kernel drops the lock when the last process that has the file open ends, and a file with no
// lock is no claim. Anyone may write to the directory, so nothing in it is trusted.
#pragma once

#include <string>
#include <vector>

#include "admit/claim.hpp"
#include "model/settings.hpp"
#include "util/system.hpp"

namespace gpuguard {

class Ledger {
 public:
  // Throws an Error if the directory cannot be used.
  explicit Ledger(const std::string& path);
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;
  ~Ledger() { release(); }

  static std::string path(const Settings& settings);

  // Keeps other launchers from reading or deciding. Throws an Error after `seconds`.
  class Lock {
   public:
    Lock(const Ledger& ledger, double seconds);
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock();

   private:
    int directory_;
  };

  // The living claims but our own. Removes the dead, and sets damaged files aside with a notice.
  std::vector<Claim> others(const Lock& lock, std::vector<Record>& notices) const;
  // Runs make themselves known before their first claim, so that those which start together can
  // expect to wait for each other. A run is gone when its ctest process is.
  void announce_run(int ctest) const;
  bool has_other_runs(int ctest) const;
  // Creates or updates our claim.
  void post(const Lock& lock, const Claim& claim);
  // In the test's process, just before it starts: the claim then outlives a killed launcher.
  void hand_down() const;
  // Whether a test that this process runs inside has a claim here, which then covers it.
  bool is_inside_claim() const;
  void release();

 private:
  std::string path_;
  Descriptor directory_;
  Descriptor own_;
  std::string own_name_;
};

}  // namespace gpuguard
