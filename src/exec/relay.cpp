#include "exec/relay.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>

namespace gpuguard {

Relay::Relay(std::function<void(std::string_view)> listener) : listener_(std::move(listener)) {
  struct stat first {};
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat status {};
    int ends[2];
    if (fstat(stream, &status) != 0 || isatty(stream)) continue;
    if (!channels_.empty() && status.st_dev == first.st_dev && status.st_ino == first.st_ino) {
      channels_[0].streams.push_back(stream);
    } else if (pipe2(ends, O_CLOEXEC) == 0) {
      fcntl(ends[0], F_SETFL, O_NONBLOCK);
      channels_.push_back({Descriptor(ends[0]), Descriptor(ends[1]), {stream}});
      first = status;
    }
  }
}

void Relay::connect_test() const {
  for (const Channel& channel : channels_) {
    for (const int stream : channel.streams) dup2(channel.writer.get(), stream);
  }
}

void Relay::connect_launcher() {
  for (Channel& channel : channels_) channel.writer = Descriptor();
}

void Relay::add_to(std::vector<pollfd>& watched) const {
  for (const Channel& channel : channels_) {
    if (channel.reader) watched.push_back({channel.reader.get(), POLLIN, 0});
  }
}

bool Relay::is_open() const {
  return std::any_of(channels_.begin(), channels_.end(),
                     [](const Channel& channel) { return static_cast<bool>(channel.reader); });
}

void Relay::pump() {
  char buffer[65536];
  for (Channel& channel : channels_) {
    // A test that never stops writing must not keep the launcher here.
    int waiting = 0;
    if (channel.reader) ioctl(channel.reader.get(), FIONREAD, &waiting);
    for (ssize_t left = waiting; channel.reader && left >= 0;) {
      const ssize_t count = read(channel.reader.get(), buffer, sizeof buffer);
      if (count < 0) break;
      const std::string_view text(buffer, count);
      // If CTest is gone, closing the pipe lets the test learn of it as it would have.
      if (count == 0 || !write_all(channel.streams[0], text)) channel.reader = Descriptor();
      if (count == 0) break;
      listener_(text);
      left -= count;
    }
  }
}

void Relay::hand_over() {
  std::vector<pollfd> watched;
  add_to(watched);
  if (watched.empty() || fork() != 0) return;
  // It must hold nothing else open, least of all a claim.
  for (const std::string& name : list_directory("/proc/self/fd")) {
    const auto fd = static_cast<int>(to_integer(name).value_or(0));
    const auto is_this = [&](const pollfd& entry) { return entry.fd == fd; };
    if (fd > STDERR_FILENO && std::none_of(watched.begin(), watched.end(), is_this)) close(fd);
  }
  listener_ = [](std::string_view) {};
  while (!watched.empty()) {
    poll(watched.data(), watched.size(), -1);
    pump();
    watched.clear();
    add_to(watched);
  }
  _exit(0);
}

}  // namespace gpuguard
