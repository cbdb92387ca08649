#include "run/ticket.hpp"

namespace gpuguard {

std::string Ticket::str() const {
  Record record;
  record.set("run", run).set("test", test).set_list("devices", devices).set_list("shares", shares);
  record.set("alone", alone).set("pooled", pooled).set("bind", bind);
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
  return ticket;
}

}  // namespace gpuguard
