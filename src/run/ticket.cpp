#include "run/ticket.hpp"

namespace gpuguard {

std::string Ticket::str() const {
  Record record;
  record.set("run", run).set("test", test).set_list("devices", devices).set_list("shares", shares);
  record.set("alone", alone).set("pooled", pooled).set("bind", bind);
  record.set_list("least", least).set("declared", declared).set("spread", spread - 1);
  record.set("measured", is_measured).set("guess", is_guess).set("watch", watch_only);
  record.set("all_gpus", all_gpus).set("by_output", passes_by_output);
  record.set("deal", deal_ranks).set("clients", clients).set("limit", process_limit);
  record.set("print", fingerprint).set("will_fail", will_fail);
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
  ticket.declared = record.integer("declared");
  ticket.spread = static_cast<int>(record.integer("spread")) + 1;
  ticket.is_measured = record.flag("measured");
  ticket.is_guess = record.flag("guess");
  ticket.watch_only = record.flag("watch");
  ticket.fingerprint = record.text("print");
  ticket.all_gpus = record.flag("all_gpus");
  ticket.passes_by_output = record.flag("by_output");
  ticket.deal_ranks = record.flag("deal");
  ticket.clients = static_cast<int>(record.integer("clients"));
  ticket.process_limit = record.integer("limit");
  ticket.will_fail = record.flag("will_fail");
  ticket.wait_limit = record.seconds("wait");
  ticket.restart = static_cast<Restart>(record.integer("restart"));
  return ticket;
}

}  // namespace gpuguard
