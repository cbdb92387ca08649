// The machine's claims: one file each in GPUGUARD_STATE_DIR, locked by the test that it is for.
// The kernel drops the lock when the last process that has the file open ends, and a file with no
// lock is no claim. Anyone may write to the directory, so nothing in it is trusted.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/claim.hpp"
#include "model/device.hpp"
#include "model/notice.hpp"
#include "util/system.hpp"

namespace gpuguard {

class Ledger {
 public:
  // Throws an Error if the directory cannot be used.
  explicit Ledger(const std::string& path);
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;
  ~Ledger();

  // The machine's.
  static std::string path(const Settings& settings);
  // The same, unless this process runs inside a guarded command, whose claim then covers it. It
  // would wait for that claim, so it shares a ledger only with the other runs inside it.
  static std::string path_for_claims(const Settings& settings);

  // The living claims, read with no lock and with no change to the directory, which need not exist.
  static std::vector<Claim> peek(const std::string& path, const std::vector<Device>& devices);
  // Whether this process runs inside a claim that has all these devices to itself.
  static bool is_alone_inside_claim(const std::vector<Device>& devices);

  // Keeps other launchers from reading or deciding. Throws an Error once the ledger has stood
  // locked and unchanged for `seconds`.
  class Lock {
   public:
    Lock(Ledger& ledger, double seconds);
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock();

   private:
    int directory_;
  };

  // The living claims but our own. Removes the dead, and sets damaged files aside with a notice.
  std::vector<Claim> others(const Lock& lock, const std::vector<Device>& devices, Notices& notices);
  // Creates or updates our claim.
  void post(const Lock& lock, const Claim& claim);
  // Posts it again, in a new directory if need be, if somebody has deleted it.
  void restore();

  // Changes when a claim comes or goes, and with announce().
  std::string stamp() const;
  void announce() const;

  // For the test to inherit, along with the environment: the claim then outlives a killed launcher.
  Descriptor hand_down() const;
  // Keeps our claim for as long as one of these processes lives.
  void leave_to(const std::vector<int>& pids);

 private:
  void open_directory();
  void write_own();

  std::string path_;
  Descriptor directory_;
  Descriptor own_;
  std::string own_name_;
  std::string own_text_;
  // By their text. Most claims are the same from one look to the next, and others wait for the
  // lock.
  std::map<std::string, std::optional<Claim>> parsed_;
};

}  // namespace gpuguard
