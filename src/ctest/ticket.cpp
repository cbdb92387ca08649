#include "ctest/ticket.hpp"

namespace gpuguard {

std::string Ticket::str() const {
  Record record;
  record.set("run", run).set("test", test).set_list("devices", devices).set_list("shares", shares);
  record.set("alone", alone).set("pooled", pooled).set("bind", bind);
  record.set_list("least", least).set("declared", declared).set("spread", spread - 1);
  record.set("known", known)
      .set("measured", is_measured)
      .set("guess", is_guess)
      .set("watch", watch_only);
  record.set("all_gpus", all_gpus).set("unknown", is_unknown).set("watched", is_watched);
  record.set("fixture", is_fixture).set("signal", gets_timeout_signal).set("ranks", ranks - 1);
  record.set("deal", deal_ranks).set("clients", clients).set("limit", process_limit);
  record.set("scope", scope)
      .set("step", step)
      .set("print", fingerprint)
      .set("will_fail", criteria.will_fail);
  record.set("skip_code", criteria.skip_code.value_or(-1) + 1).set("skip", criteria.skip);
  record.set("pass", criteria.pass).set("fail", criteria.fail);
  record.set_seconds("wait", wait_limit).set("restart", static_cast<int>(restart));
  return record.set_seconds("timeout", timeout).set("refusal", refusal).set("reason", reason).str();
}

Ticket Ticket::parse(const std::string& text) {
  const Record record = Record::parse(text);
  Ticket ticket;
  ticket.run = record.text("run");
  ticket.test = record.text("test");
  ticket.devices = record.list("devices");
  ticket.shares = record.list("shares");
  ticket.alone = record.flag("alone");
  ticket.pooled = record.flag("pooled");
  ticket.bind = record.flag("bind");
  ticket.timeout = record.seconds("timeout");
  ticket.refusal = record.text("refusal");
  ticket.reason = record.text("reason");
  ticket.least = record.list("least");
  ticket.known = record.integer("known");
  ticket.declared = record.integer("declared");
  ticket.spread = static_cast<int>(record.integer("spread")) + 1;
  ticket.is_measured = record.flag("measured");
  ticket.is_guess = record.flag("guess");
  ticket.watch_only = record.flag("watch");
  ticket.scope = record.text("scope");
  ticket.step = record.text("step");
  ticket.fingerprint = record.text("print");
  ticket.all_gpus = record.flag("all_gpus");
  ticket.is_unknown = record.flag("unknown");
  ticket.is_watched = record.flag("watched");
  ticket.is_fixture = record.flag("fixture");
  ticket.gets_timeout_signal = record.flag("signal");
  ticket.ranks = static_cast<int>(record.integer("ranks")) + 1;
  ticket.deal_ranks = record.flag("deal");
  ticket.clients = static_cast<int>(record.integer("clients"));
  ticket.process_limit = record.integer("limit");
  ticket.criteria = {record.flag("will_fail"), std::nullopt, record.text("pass"),
                     record.text("fail"), record.text("skip")};
  if (record.has("skip_code"))
    ticket.criteria.skip_code = static_cast<int>(record.integer("skip_code")) - 1;
  ticket.wait_limit = record.seconds("wait");
  ticket.restart = static_cast<Restart>(record.integer("restart"));
  return ticket;
}

}  // namespace gpuguard
