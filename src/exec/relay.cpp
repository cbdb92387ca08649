#include "exec/relay.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>

namespace gpuguard {

void HeldOutput::copy_to(int destination, off_t most) const {
  const off_t size = file_ ? lseek(file_.get(), 0, SEEK_END) : 0;
  const auto copy = [&](off_t from, off_t to) {
    lseek(file_.get(), from, SEEK_SET);
    for (constexpr off_t piece = 1 << 20; from < to; from += piece) {
      if (!write_all(destination, read_all(file_.get(), std::min(piece, to - from)))) return;
    }
  };
  if (size <= most) return copy(0, size);
  copy(0, most / 2);
  write_all(destination,
            "\ngpuguard: " + std::to_string(size - most) + " bytes are left out here\n");
  copy(size - most / 2, size);
}

Relay::Relay(bool holds, std::function<void(std::string_view)> listener)
    : listener_(std::move(listener)) {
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
  if (holds) hold();
}

void Relay::hold() {
  if (!held_ && channels_.size() == 1) held_ = memory_file("output");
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
      if (count > 0) listener_(text);
      // If the reader is gone, closing the pipe lets the test learn of it as it would have.
      if (count == 0 || !write_all(held_ ? held_.get() : channel.streams[0], text))
        channel.reader = Descriptor();
      if (count == 0) break;
      left -= count;
    }
  }
}

HeldOutput Relay::release() { return HeldOutput(std::move(held_)); }

void Relay::hand_over() {
  std::vector<pollfd> watched;
  add_to(watched);
  if (watched.empty() || fork() != 0) return;
  // It must hold nothing else open, least of all a claim.
  std::vector<int> kept = {STDOUT_FILENO, STDERR_FILENO};
  for (const pollfd& entry : watched) kept.push_back(entry.fd);
  close_descriptors_except(kept);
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
