#include "admit/claim.hpp"

#include <algorithm>

#include "util/text.hpp"

namespace gpuguard {

std::optional<Mib> Claim::share_on(const std::string& device) const {
  const auto found = std::find(devices.begin(), devices.end(), device);
  if (found == devices.end()) return std::nullopt;
  return shares[found - devices.begin()];
}

Record Claim::record() const {
  Record record;
  record.set("format", 1).set("number", number).set("state", static_cast<int>(state));
  record.set("devices", join(devices, ":")).set_list("shares", shares).set("alone", alone);
  return record.set("used", used)
      .set("test", test.substr(0, 200))
      .set("pid", pid)
      .set("clients", clients);
}

std::optional<Claim> Claim::from(const Record& record) {
  constexpr Mib absurd = Mib{1} << 40;
  Claim claim;
  claim.number = record.integer("number");
  claim.state = static_cast<State>(std::min<std::int64_t>(record.integer("state"), 2));
  claim.devices = split(record.text("devices"), ':');
  claim.shares = record.list("shares");
  claim.alone = record.flag("alone");
  claim.clients = static_cast<int>(record.integer("clients") & 0xffff);
  claim.used = std::min(record.integer("used"), absurd);
  claim.test = printable(record.text("test"));
  claim.pid = static_cast<int>(record.integer("pid") & INT32_MAX);
  if (claim.devices.empty() || claim.shares.size() != claim.devices.size() ||
      claim.number > absurd ||
      *std::max_element(claim.shares.begin(), claim.shares.end()) > absurd) {
    return std::nullopt;
  }
  return claim;
}

std::vector<Claim> claims_ahead(const Claim& mine, size_t nth, const std::vector<Claim>& others) {
  std::vector<Claim> ahead;
  for (const Claim& other : others) {
    const bool counts = other.state == Claim::State::holding ||
                        (other.state == Claim::State::waiting && other.number < mine.number);
    if (counts && other.share_on(mine.devices[nth])) ahead.push_back(other);
  }
  return ahead;
}

Verdict judge_claim(const Claim& mine, size_t nth, Mib least, const std::vector<Claim>& others,
                    const Room& room) {
  if (room.is_taken || least > room.total - room.outsiders) return Verdict::behind_outsiders;
  const std::vector<Claim> ahead = claims_ahead(mine, nth, others);
  if (ahead.empty()) return Verdict::start;
  Mib wanted = mine.shares[nth] + room.outsiders + room.overrun;
  int clients = mine.clients;
  for (const Claim& other : ahead) {
    clients += other.clients;
    if (mine.alone || other.alone || (mine.clients > 0 && clients > room.most_clients))
      return Verdict::behind_claims;
    wanted += *other.share_on(mine.devices[nth]);
  }
  return wanted <= room.total ? Verdict::start : Verdict::behind_claims;
}

}  // namespace gpuguard
