#include "admit/ledger.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>

#include "admit/claim_file.hpp"
#include "util/error.hpp"
#include "util/processes.hpp"

namespace gpuguard {
namespace {

constexpr const char* claim_variable = "GPUGUARD_CLAIM";
// Before a claim's name, it names the ledger of the runs that start inside that claim's command.
constexpr std::string_view inner_prefix = "inside-";
constexpr size_t claim_size_limit = 65536;
constexpr int claim_reading_flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
// A launcher rewrites its claim at every look. One that has stopped must not hold up the queue.
constexpr double time_to_go_stale = 10;
// Running tests look this often whether their claims are still there, and then some.
constexpr double time_to_restore = 0.12;

bool is_deleted(const Descriptor& file) {
  struct stat status {};
  return fstat(file.get(), &status) == 0 && status.st_nlink == 0;
}

bool is_stale(const struct stat& file) {
  return wall_seconds() - static_cast<double>(file.st_mtime) > time_to_go_stale;
}

// A launcher was killed as it made its claim. A young draft may be just about to be locked.
void remove_if_abandoned(int directory, const std::string& draft) {
  const Descriptor file(openat(directory, draft.c_str(), claim_reading_flags));
  struct stat status {};
  if (file && fstat(file.get(), &status) == 0 && is_stale(status) &&
      flock(file.get(), LOCK_SH | LOCK_NB) == 0)
    unlinkat(directory, draft.c_str(), 0);
}

void remove_claim(int directory, const std::string& name) {
  unlinkat(directory, name.c_str(), 0);
  unlinkat(directory, (std::string(inner_prefix) + name).c_str(), AT_REMOVEDIR);
}

Claim as_it_stands(Claim claim, const struct stat& file, const std::vector<Device>& devices) {
  claim.uid = static_cast<int>(file.st_uid);
  claim.is_stale = is_stale(file);
  claim.is_stuck |= claim.is_stale;
  if (claim.part_on(any_device)) {
    claim.parts.clear();
    for (const Device& device : devices) claim.parts.push_back({device.id, 1});
  }
  return claim;
}

// Without the ledger's lock, a claim may be caught half written.
std::optional<Claim> peek_at_claim(const std::string& path, const std::vector<Device>& devices) {
  for (int tries = 0; tries < 3; ++tries) {
    const Descriptor file(open(path.c_str(), claim_reading_flags));
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) break;
    const auto claim = parse_claim(read_all(file.get(), claim_size_limit));
    if (!claim) continue;
    if (flock(file.get(), LOCK_SH | LOCK_NB) == 0) break;
    return as_it_stands(*claim, status, devices);
  }
  return std::nullopt;
}

}  // namespace

std::string Ledger::path(const Settings& settings) {
  // Not under TMPDIR, which batch systems make private to each job.
  std::string path = settings.text("STATE_DIR");
  while (path.size() > 1 && path.back() == '/') path.pop_back();
  return path.empty() ? "/tmp/gpuguard-state" : path;
}

std::string Ledger::path_for_claims(const Settings& settings) {
  std::string machines = path(settings);
  const std::string outer = environment(claim_variable).value_or("");
  if (!starts_with(outer, machines + "/") || !is_file(outer)) return machines;
  return std::string(outer).insert(outer.rfind('/') + 1, inner_prefix);
}

std::vector<Claim> Ledger::peek(const std::string& path, const std::vector<Device>& devices) {
  if (access((path + "/.").c_str(), R_OK) != 0 && errno != ENOENT)
    throw system_error("cannot read " + path);
  std::vector<Claim> claims;
  for (const std::string& name : list_directory(path)) {
    if (!starts_with(name, "claim-")) continue;
    if (auto claim = peek_at_claim(path + "/" + name, devices)) claims.push_back(std::move(*claim));
  }
  return claims;
}

bool Ledger::is_alone_inside_claim(const std::vector<Device>& devices) {
  for (std::string path = environment(claim_variable).value_or("");;) {
    const auto outer = peek_at_claim(path, devices);
    const auto is_held = [&](const Device& device) {
      const Claim::Part* part = outer->part_on(device.id);
      return part && part->held > 0;
    };
    if (!outer || !outer->alone || !std::all_of(devices.begin(), devices.end(), is_held))
      return false;
    // That claim may be inside another.
    path.resize(std::min(path.rfind('/'), path.size()));
    if (!starts_with(base_name(path), std::string(inner_prefix) + "claim-")) return true;
    path.erase(path.rfind('/') + 1, inner_prefix.size());
  }
}

Ledger::Ledger(const std::string& path) : path_(path) { open_directory(); }

Ledger::~Ledger() {
  if (own_) remove_claim(directory_.get(), own_name_);
}

void Ledger::open_directory() {
  make_directories(path_.substr(0, path_.rfind('/')));
  const bool is_new = mkdir(path_.c_str(), 0700) == 0;
  struct stat link {};
  const bool is_trusted_link = lstat(path_.c_str(), &link) == 0 && S_ISLNK(link.st_mode) &&
                               (link.st_uid == geteuid() || link.st_uid == 0);
  if (S_ISLNK(link.st_mode) && !is_trusted_link)
    throw Error(path_ + " is another user's symbolic link");
  directory_ = Descriptor(
      open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC | (is_trusted_link ? 0 : O_NOFOLLOW)));
  if (directory_ && is_new) fchmod(directory_.get(), 01777);
  if (!directory_ || faccessat(directory_.get(), ".", W_OK | X_OK, 0) != 0) {
    throw system_error("cannot write to " + path_);
  }
  if (own_) write_own();
  // It may have been deleted under running tests. Nothing is decided until they are back.
  if (is_new && flock(directory_.get(), LOCK_EX | LOCK_NB) == 0) {
    sleep_seconds(time_to_restore);
    flock(directory_.get(), LOCK_UN);
  }
}

void Ledger::restore() {
  if (is_deleted(directory_) || (own_ && is_deleted(own_))) open_directory();
}

Ledger::Lock::Lock(Ledger& ledger, double seconds) {
  ledger.restore();
  directory_ = ledger.directory_.get();
  double deadline = 0;
  std::string stamp;
  for (double pause = 0.0002; flock(directory_, LOCK_EX | LOCK_NB) != 0; pause *= 1.3) {
    if (errno != EWOULDBLOCK) throw system_error("cannot lock " + ledger.path_);
    // A ledger that changes is only busy.
    if (monotonic_seconds() >= deadline) {
      const std::string before = std::exchange(stamp, ledger.stamp());
      if (deadline > 0 && before == stamp)
        throw Error("another process keeps " + ledger.path_ + " locked");
      deadline = monotonic_seconds() + seconds;
    }
    sleep_seconds(pause = std::min(pause, 0.01));
  }
}

Ledger::Lock::~Lock() { flock(directory_, LOCK_UN); }

std::vector<Claim> Ledger::others(const Lock& /*lock*/, const std::vector<Device>& devices,
                                  Notices& notices) {
  std::vector<Claim> claims;
  auto known = std::exchange(parsed_, {});
  const int directory = directory_.get();
  for (const std::string& name : list_directory(".", directory)) {
    if (starts_with(name, "new-claim-")) remove_if_abandoned(directory, name);
    if (!starts_with(name, "claim-") || name == own_name_) continue;
    const Descriptor file(openat(directory, name.c_str(), claim_reading_flags));
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    const bool is_dead = flock(file.get(), LOCK_SH | LOCK_NB) == 0;
    const std::string text = read_all(file.get(), claim_size_limit);
    auto entry = known.extract(text);
    const std::optional<Claim>& claim = parsed_[text] =
        entry ? std::move(entry.mapped()) : parse_claim(text);
    // Other users' files cannot be removed or renamed; they are just passed over.
    if (!claim && status.st_size > 0) {
      if (renameat(directory, name.c_str(), directory, ("damaged-" + name).c_str()) == 0) {
        notices.push_back(
            {"gpu-state-damaged", "", "set aside " + path_ + "/damaged-" + printable(name)});
      }
    } else if (is_dead) {
      remove_claim(directory, name);
    } else if (claim) {
      claims.push_back(as_it_stands(*claim, status, devices));
    }
  }
  return claims;
}

void Ledger::write_own() {
  if (own_name_.empty())
    own_name_ = "claim-" + std::to_string(getpid()) + "-" + hash_text(fixed(wall_seconds(), 9));
  // A new file is whole and locked before it has a claim's name, as restore() holds no lock.
  const bool is_new = !own_ || is_deleted(own_);
  const std::string draft = "new-" + own_name_;
  if (is_new) {
    own_ = Descriptor(
        openat(directory_.get(), draft.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!own_ || flock(own_.get(), LOCK_EX | LOCK_NB) != 0 || fchmod(own_.get(), 0644) != 0)
      throw system_error("cannot write to " + path_);
  }
  // One write and no truncation: only the first line is read, so a kill cannot tear it.
  const auto size = static_cast<ssize_t>(own_text_.size());
  if (pwrite(own_.get(), own_text_.data(), own_text_.size(), 0) != size ||
      (is_new &&
       renameat(directory_.get(), draft.c_str(), directory_.get(), own_name_.c_str()) != 0))
    throw system_error("cannot write to " + path_);
}

void Ledger::post(const Lock& /*lock*/, const Claim& claim) {
  own_text_ = claim_text(claim);
  write_own();
}

std::string Ledger::stamp() const { return file_stamp(path_); }

void Ledger::announce() const { futimens(directory_.get(), nullptr); }

Descriptor Ledger::hand_down() const {
  if (!own_) return Descriptor();
  set_environment(claim_variable, path_ + "/" + own_name_);
  // A high number, out of the way of scripts and MPI launchers that use fixed descriptors.
  return Descriptor(fcntl(own_.get(), F_DUPFD, 240));
}

// They may have closed the descriptor that they inherited, as daemons do.
void Ledger::leave_to(const std::vector<int>& pids) {
  if (!own_ || fork() != 0) {
    own_ = Descriptor();
    return;
  }
  setsid();
  close_descriptors_except({own_.get(), directory_.get()});
  while (std::any_of(pids.begin(), pids.end(), is_running)) sleep_seconds(0.05);
  remove_claim(directory_.get(), own_name_);
  _exit(0);
}

}  // namespace gpuguard
