#include "gpu/monitor_service.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <map>

#include "gpu/monitor.hpp"
#include "util/processes.hpp"

namespace gpuguard {
namespace {

constexpr size_t message_limit = 65536;

// An abstract address, which leaves no file behind.
sockaddr_un service_address(const std::string& name) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  ("gpuguard-" + hash_text(name)).copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return address;
}

Descriptor service_socket() {
  return Descriptor(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
}

// Any user could take such an address, or connect to it.
bool is_own_user(const Descriptor& connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

bool send_record(const Descriptor& connection, const Record& record) {
  const std::string text = record.str();
  return send(connection.get(), text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

// Empty once the other side has gone.
std::string receive_message(const Descriptor& connection) {
  static char buffer[message_limit];
  const ssize_t size = recv(connection.get(), buffer, sizeof buffer, MSG_DONTWAIT);
  return {buffer, static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

Record read_for_client(GpuMonitor& monitor, const Record& request) {
  Device device;
  device.id = request.text("device");
  device.source = Source::nvml;
  std::vector<std::int64_t> figures;
  if (request.text("question") == "processes") {
    for (const GpuProcess& process : monitor.processes(device))
      figures.insert(figures.end(), {process.pid, process.memory});
  } else if (const auto free = monitor.free_memory(device)) {
    figures = {*free};
  }
  return Record().set_list("figures", figures);
}

}  // namespace

void serve_monitor(const std::string& name, int owner, double probe_timeout) {
  const Descriptor listener = service_socket();
  const sockaddr_un address = service_address(name);
  if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener.get(), 1024) != 0)
    return;
  GpuMonitor monitor(probe_timeout);
  std::vector<Descriptor> clients;
  for (double checked_at = 0;;) {
    if (monotonic_seconds() > checked_at + 0.2) {
      if (!is_running(owner)) return;
      checked_at = monotonic_seconds();
    }
    std::vector<pollfd> watched = {{listener.get(), POLLIN, 0}};
    for (const Descriptor& client : clients) watched.push_back({client.get(), POLLIN, 0});
    poll(watched.data(), watched.size(), 200);

    std::map<std::string, std::vector<size_t>> askers;
    for (size_t i = 0; i < clients.size(); ++i) {
      if (watched[i + 1].revents != 0) askers[receive_message(clients[i])].push_back(i);
    }
    for (const auto& [request, indexes] : askers) {
      const Record answer =
          request.empty() ? Record() : read_for_client(monitor, Record::parse(request));
      for (const size_t i : indexes) {
        if (request.empty() || !send_record(clients[i], answer)) clients[i] = Descriptor();
      }
    }
    clients.erase(std::remove_if(clients.begin(), clients.end(),
                                 [](const Descriptor& client) { return !client; }),
                  clients.end());
    if (watched[0].revents == 0) continue;
    Descriptor client(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (client && is_own_user(client)) clients.push_back(std::move(client));
  }
}

std::optional<std::vector<std::int64_t>> MonitorClient::ask(const char* question,
                                                            const std::string& device_id) {
  if (name_.empty()) return std::nullopt;
  bool is_connected = static_cast<bool>(socket_);
  if (!is_connected) {
    socket_ = service_socket();
    const sockaddr_un address = service_address(name_);
    is_connected =
        connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
        is_own_user(socket_);
  }
  // The service may need its whole limit to find that NVML is stuck, and then says so at once.
  pollfd ready{socket_.get(), POLLIN, 0};
  if (is_connected &&
      send_record(socket_, Record().set("question", question).set("device", device_id)) &&
      poll(&ready, 1, static_cast<int>(2000 * limit_)) > 0) {
    const Record answer = Record::parse(receive_message(socket_));
    if (answer.has("figures")) return answer.list("figures");
  }
  name_.clear();
  socket_ = Descriptor();
  return std::nullopt;
}

}  // namespace gpuguard
