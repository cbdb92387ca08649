#include "admit/ledger.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstdio>

#include "exec/summary.hpp"
#include "util/error.hpp"
#include "util/processes.hpp"

namespace gpuguard {
namespace {

constexpr const char* claim_variable = "GPUGUARD_CLAIM";
constexpr size_t claim_size_limit = 65536;
// A waiter rewrites its claim at every look. One that has stopped must not hold up the queue.
constexpr double waiter_patience = 10;

}  // namespace

std::string Ledger::path(const Settings& settings) {
  // Not under TMPDIR, which batch systems make private to each job.
  std::string path = settings.text("STATE_DIR");
  while (path.size() > 1 && path.back() == '/') path.pop_back();
  return path.empty() ? "/tmp/gpuguard-state" : path;
}

Ledger::Ledger(const std::string& path) : path_(path) {
  make_directories(path.substr(0, path.rfind('/')));
  const bool is_new = mkdir(path.c_str(), 0700) == 0;
  struct stat link {};
  const bool is_trusted_link = lstat(path.c_str(), &link) == 0 && S_ISLNK(link.st_mode) &&
                               (link.st_uid == geteuid() || link.st_uid == 0);
  if (S_ISLNK(link.st_mode) && !is_trusted_link)
    throw Error(path + " is another user's symbolic link");
  directory_ = Descriptor(
      open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC | (is_trusted_link ? 0 : O_NOFOLLOW)));
  if (directory_ && is_new) fchmod(directory_.get(), 01777);
  if (!directory_ || faccessat(directory_.get(), ".", W_OK | X_OK, 0) != 0) {
    throw system_error("cannot write to " + path);
  }
}

Ledger::Lock::Lock(const Ledger& ledger, double seconds) : directory_(ledger.directory_.get()) {
  const double deadline = monotonic_seconds() + seconds;
  while (flock(directory_, LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) throw system_error("cannot lock " + ledger.path_);
    if (monotonic_seconds() >= deadline)
      throw Error("another process keeps " + ledger.path_ + " locked");
    sleep_seconds(0.0005);
  }
}

Ledger::Lock::~Lock() { flock(directory_, LOCK_UN); }

std::vector<Claim> Ledger::others(const Lock& /*lock*/, std::vector<Record>& notices) const {
  std::vector<Claim> claims;
  const int directory = directory_.get();
  for (const std::string& name : list_directory("/proc/self/fd/" + std::to_string(directory))) {
    if (!starts_with(name, "claim-") || name == own_name_) continue;
    const Descriptor file(
        openat(directory, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    const bool is_dead = flock(file.get(), LOCK_SH | LOCK_NB) == 0;
    const auto record = unseal(read_all(file.get(), claim_size_limit));
    auto claim = record ? Claim::from(*record) : std::nullopt;
    // Other users' files cannot be removed or renamed; they are just passed over.
    if (!claim && status.st_size > 0) {
      if (renameat(directory, name.c_str(), directory, ("damaged-" + name).c_str()) == 0) {
        notices.push_back(
            notice("gpu-state-damaged", "", "set aside " + path_ + "/damaged-" + printable(name)));
      }
    } else if (is_dead) {
      unlinkat(directory, name.c_str(), 0);
    } else if (claim) {
      claim->owner = "uid " + std::to_string(status.st_uid);
      const bool is_stale = wall_seconds() - static_cast<double>(status.st_mtime) > waiter_patience;
      if (claim->state == Claim::State::waiting && is_stale) claim->state = Claim::State::stuck;
      claims.push_back(*claim);
    }
  }
  return claims;
}

void Ledger::announce_run(int ctest) const {
  mknodat(directory_.get(), ("run-" + std::to_string(ctest)).c_str(), S_IFREG | 0644, 0);
}

bool Ledger::has_other_runs(int ctest) const {
  bool found = false;
  for (const std::string& name : list_directory(path_)) {
    if (!starts_with(name, "run-")) continue;
    const auto pid = static_cast<int>(to_integer(name.substr(4)).value_or(0) & INT32_MAX);
    if (!contains(process_name(pid), "ctest")) {
      unlinkat(directory_.get(), name.c_str(), 0);
    } else if (!descends_from(ctest, pid)) {
      found = true;
    }
  }
  return found;
}

void Ledger::post(const Lock& /*lock*/, const Claim& claim) {
  if (!own_) {
    own_name_ = "claim-" + std::to_string(getpid()) + "-" + hash_text(fixed(wall_seconds(), 9));
    // Nobody else can open it, and so lock it, before we have.
    own_ = Descriptor(
        openat(directory_.get(), own_name_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!own_ || flock(own_.get(), LOCK_EX | LOCK_NB) != 0 || fchmod(own_.get(), 0644) != 0) {
      throw system_error("cannot write to " + path_);
    }
  }
  // One write and no truncation: only the first line is read, so a kill cannot tear it.
  const std::string text = seal(claim.record());
  if (pwrite(own_.get(), text.data(), text.size(), 0) != static_cast<ssize_t>(text.size())) {
    throw system_error("cannot write to " + path_);
  }
}

void Ledger::hand_down() const {
  if (!own_) return;
  // A high number, out of the way of scripts and MPI launchers that use fixed descriptors.
  fcntl(own_.get(), F_DUPFD, 240);
  set_environment(claim_variable, path_ + "/" + own_name_);
}

bool Ledger::is_inside_claim() const {
  const std::string outer = environment(claim_variable).value_or("");
  return starts_with(outer, path_ + "/claim-") && is_file(outer);
}

void Ledger::release() {
  if (own_) unlinkat(directory_.get(), own_name_.c_str(), 0);
  own_ = Descriptor();
}

}  // namespace gpuguard
