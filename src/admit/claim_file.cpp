#include "admit/claim_file.hpp"

#include <algorithm>

#include "util/error.hpp"
#include "util/record.hpp"
#include "util/text.hpp"

namespace gpuguard {
namespace {

// Format 1 requires `devices` and `shares`. A reader that knows no other fields than those,
// `state`, `number`, `alone`, `clients` and `used` still leaves every holder its memory.
constexpr int claim_format = 1;
enum ClaimState { state_waiting, state_out_of_the_way, state_holding };
constexpr const char* claim_defaults =
    "number=0,state=0,alone=0,clients=0,used=0,test=,pid=0,stop=0,cores=0,run=,sized=1,growths=0,"
    "first=0,last=0,tree=,reason=,since=0,left=,contexts=,elsewhere=0,precedence=0,bars=0,"
    "crowded=0";

std::int64_t within_reason(std::int64_t value) {
  if (value > std::int64_t{1} << 31) throw Error("a figure is absurd");
  return value;
}

int small_number(const Record& record, const char* key) {
  return static_cast<int>(std::min<std::int64_t>(record.integer(key), 1 << 24));
}

Claim later_claim(const Record& record) {
  Claim claim;
  claim.has_started = claim.alone = true;
  claim.test = printable(record.text("test"));
  claim.pid = static_cast<int>(to_integer(record.text("pid")).value_or(0) & INT32_MAX);
  for (const std::string& device : words(record.text("devices"), ":"))
    claim.parts.push_back({device, 1});
  if (claim.parts.empty()) claim.parts.push_back({any_device, 1});
  return claim;
}

Claim current_claim(Record record) {
  const Strings devices = split(record.text("devices"), ':');
  const std::int64_t state = record.integer("state");
  if (!record.has("held")) {
    std::vector<Mib> sizes = record.list("shares");
    for (Mib& size : sizes) size = std::max<Mib>(size, 1);
    const std::vector<Mib> none(sizes.size());
    record.set_list("held", state >= state_holding ? sizes : none);
    record.set_list("wanted", state >= state_holding ? none : sizes);
    record.set_list("uses", std::vector<Mib>(sizes.size(), record.integer("used")));
    record.set("started", state >= state_holding).set("stuck", state == state_out_of_the_way);
  }
  const auto held = record.list("held"), wanted = record.list("wanted"), used = record.list("uses");
  if (devices.empty() || held.size() != devices.size() || wanted.size() != devices.size() ||
      used.size() != devices.size())
    throw Error("its devices and sizes do not pair up");

  std::vector<Mib> contexts = record.list("contexts");
  contexts.resize(devices.size());

  Claim claim;
  for (size_t i = 0; i < devices.size(); ++i) {
    claim.parts.push_back({devices[i], within_reason(held[i]), within_reason(wanted[i]),
                           within_reason(used[i]), within_reason(contexts[i])});
  }
  claim.number = within_reason(record.integer("number"));
  claim.has_started = record.flag("started");
  claim.alone = record.flag("alone");
  claim.bars_empty = record.flag("bars");
  claim.is_stuck = record.flag("stuck");
  claim.lacks_cores = record.flag("crowded");
  claim.may_stop = record.flag("stop");
  claim.clients = small_number(record, "clients") & 0xffff;
  claim.cores = small_number(record, "cores") & 0xffff;
  claim.run = record.text("run");
  claim.elsewhere = static_cast<Claim::Elsewhere>(std::min(small_number(record, "elsewhere"), 2));
  claim.precedence = record.integer("precedence");
  claim.is_sized = record.flag("sized");
  claim.growths = small_number(record, "growths");
  claim.first_held = record.seconds("first");
  claim.last_grown = record.seconds("last");
  claim.test = printable(record.text("test"));
  claim.tree = printable(record.text("tree"));
  claim.reason = printable(record.text("reason"));
  claim.since = record.seconds("since");
  claim.pid = small_number(record, "pid");
  for (const std::int64_t pid : record.list("left"))
    claim.left.push_back(static_cast<int>(pid & INT32_MAX));
  claim.is_left = !claim.left.empty();
  return claim;
}

}  // namespace

std::string claim_text(const Claim& claim) {
  Strings devices;
  std::vector<Mib> held, wanted, used, contexts;
  for (const Claim::Part& part : claim.parts) {
    devices.push_back(part.device);
    held.push_back(part.held);
    wanted.push_back(part.wanted);
    used.push_back(part.used);
    contexts.push_back(part.contexts);
  }
  const ClaimState state = claim.holds_memory()                    ? state_holding
                           : claim.is_waiting() && !claim.is_stuck ? state_waiting
                                                                   : state_out_of_the_way;
  Record record;
  record.set("format", claim_format).set("number", claim.number).set("state", state);
  record.set("devices", join(devices, ":"));
  record.set_list("shares", state == state_holding ? held : wanted);
  record.set("used", used.empty() ? 0 : *std::min_element(used.begin(), used.end()));
  record.set_list("held", held).set_list("wanted", wanted).set_list("uses", used);
  record.set_list("contexts", contexts);
  record.set("started", claim.has_started).set("alone", claim.alone).set("stuck", claim.is_stuck);
  record.set("stop", claim.may_stop).set("clients", claim.clients).set("cores", claim.cores);
  record.set("bars", claim.bars_empty).set("crowded", claim.lacks_cores);
  record.set("run", claim.run).set("sized", claim.is_sized).set("growths", claim.growths);
  record.set("elsewhere", static_cast<int>(claim.elsewhere)).set("precedence", claim.precedence);
  record.set_seconds("first", claim.first_held).set_seconds("last", claim.last_grown);
  record.set("test", claim.test.substr(0, 200)).set("tree", claim.tree.substr(0, 400));
  record.set("reason", claim.reason.substr(0, 400)).set_seconds("since", claim.since);
  return seal(
      record.set("pid", claim.pid).set_list("left", {claim.left.begin(), claim.left.end()}));
}

std::optional<Claim> parse_claim(std::string_view file_content) {
  static const Record defaults = Record::parse(claim_defaults);
  try {
    const std::optional<Record> sealed = unseal(file_content);
    // A later format need not keep the checksum.
    const Record record =
        sealed ? *sealed : Record::parse(file_content.substr(0, file_content.find_first_of(" \n")));
    if (record.integer("format") > claim_format)
      return later_claim(record.with_defaults("devices=,test=,pid=0"));
    if (sealed) return current_claim(record.with_defaults(defaults));
  } catch (const Error&) {
    // It is damaged.
  }
  return std::nullopt;
}

}  // namespace gpuguard
