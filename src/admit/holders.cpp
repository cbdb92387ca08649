#include "admit/holders.hpp"

#include <algorithm>

#include "util/processes.hpp"

namespace gpuguard {
namespace {

constexpr size_t most_holders_named = 6;

// Of the cards on which it wants memory, the one on which most is in its way.
Position contested_card(const Claim& waiter, const std::vector<Claim>& others,
                        const std::vector<Device>& devices) {
  std::vector<Mib> lack(devices.size(), INT64_MIN);
  for (Position i = 0; i < devices.size(); ++i) {
    const Claim::Part part = waiter.part(memory_of(devices[i].id));
    if (part.wanted == 0) continue;
    lack[i] = (waiter.wait == Claim::Wait::outsiders ? part.least : part.wanted) - part.capacity;
    for (const Claim& other : others) lack[i] += other.part(part.resource).taken();
  }
  return std::max_element(lack.begin(), lack.end()) - lack.begin();
}

std::string describe_unseen(const Claim& waiter, const std::vector<Claim>& others,
                            const std::function<Claim(const Claim&)>& named) {
  const bool is_rerun = waiter.sharing == Claim::Sharing::alone_and_uncounted;
  const auto competitor = std::find_if(others.begin(), others.end(), [&](const Claim& other) {
    return other.is_under_way() &&
           (is_rerun ? !other.has_memory() : other.sharing == Claim::Sharing::alone_and_uncounted);
  });
  const std::string title = title_of(competitor == others.end() ? Claim() : named(*competitor));
  return is_rerun ? "it is to run again alone, and " + title + " may use its GPU"
                  : "it may use the GPU on which " + title + " runs again alone";
}

}  // namespace

std::string title_of(const Claim& claim) {
  return claim.test.empty() ? "a test" : "test " + claim.test;
}

Strings name_outsiders(const CardUse::Outsiders& outsiders) {
  constexpr Mib negligible = 64;
  Strings names;
  Mib rest = outsiders.likely;
  for (const GpuProcess& process : outsiders.named) {
    names.push_back(process_name(process.pid) + " (pid " + std::to_string(process.pid) + ", " +
                    mib_text(process.memory) + ")");
    rest -= process.memory;
  }
  // In a container, tests' own contexts pass for other programs.
  if (std::min(rest, outsiders.least) > negligible)
    names.push_back("other programs (" + mib_text(rest) + ")");
  return names;
}

std::string describe_wait(const Claim& waiter, const std::vector<Claim>& others,
                          const std::vector<Device>& devices,
                          const std::function<Claim(const Claim&)>& named,
                          const std::function<CardUse::Outsiders(Position)>& outsiders_on) {
  if (waiter.wait == Claim::Wait::unseen) return describe_unseen(waiter, others, named);
  if (waiter.wait == Claim::Wait::cores) {
    const Claim::Part cores = waiter.part({Resource::Kind::cores, waiter.run});
    return "its " + count_of(cores.wanted, "rank") + " would crowd the " +
           count_of(cores.capacity, "core") + " of this run, which other MPI tests use";
  }
  const Position position = contested_card(waiter, others, devices);
  const Device& device = devices[position];
  const Resource memory = memory_of(device.id);
  std::vector<const Claim*> competitors;
  for (const Claim& other : others) {
    const bool is_ahead = other.wait == Claim::Wait::tests && other.since < waiter.since;
    if (other.part(memory).taken() > 0 || (is_ahead && other.part(memory).wanted > 0))
      competitors.push_back(&other);
  }
  std::stable_partition(competitors.begin(), competitors.end(), [&](const Claim* competitor) {
    return competitor->part(memory).taken() > 0;
  });
  Strings names;
  for (size_t i = 0; i < std::min(competitors.size(), most_holders_named); ++i) {
    const Claim competitor = named(*competitors[i]);
    const Claim::Part part = competitor.part(memory);
    names.push_back(title_of(competitor) + " (uid " + std::to_string(competitor.uid) + ", pid " +
                    std::to_string(competitor.launcher) + ", " +
                    (competitor.is_alone()
                         ? "the whole GPU"
                         : mib_text(part.taken() > 0 ? part.taken() : part.wanted)) +
                    (part.taken() == 0                         ? ", ahead in the queue"
                     : competitor.pace == Claim::Pace::stopped ? ", suspended or killed"
                     : competitor.owner != Claim::Owner::test  ? ", left behind"
                                                               : "") +
                    ")");
  }
  if (competitors.size() > names.size())
    names.push_back(
        count_of(static_cast<std::int64_t>(competitors.size() - names.size()), "more test"));
  for (const std::string& name : name_outsiders(outsiders_on(position))) names.push_back(name);
  return std::string(waiter.phase == Claim::Phase::parked ? "it is parked, and needs "
                                                          : "it needs ") +
         (waiter.is_alone() ? "all of " : mib_text(waiter.part(memory).wanted) + " on ") +
         device.label() + ", whose " + mib_text(device.total) + " are held by " + join(names, ", ");
}

}  // namespace gpuguard
