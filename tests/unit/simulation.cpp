#include "simulation.hpp"

#include <algorithm>
#include <numeric>

#include "admit/rule.hpp"

namespace gpuguard::simulation {

namespace {

// A waiting launcher asks again soon after the queue has changed, and else at intervals.
constexpr double after_news = 0.005;
constexpr double interval = 0.1;
constexpr double patience_with_deadlock = 0.2;

struct Launcher {
  size_t test = 0;
  std::vector<int> gpus;  // that the test uses
  size_t step = 0;        // its steps, each on one GPU after the other
  double due = 0;         // when it next acts
  double waiting_since = -1;
  double victim_since = -1;
};

class Run {
 public:
  Run(const Suite& suite, unsigned seed) : suite_(suite), random_(seed) {
    outcome_.tests.resize(suite.tests.size());
    for (int gpu = 0; gpu < suite.gpus; ++gpu) capacities_[std::to_string(gpu)] = suite.capacity;
  }

  Outcome finish() {
    double longest = 10;
    for (const Test& test : suite_.tests) longest += 2 * test.seconds + 1;
    for (size_t next = 0; outcome_.fault.empty();) {
      while (next < suite_.tests.size() && static_cast<int>(others_.size()) < suite_.jobs)
        launch(next++);
      if (others_.empty()) break;
      const auto first = std::min_element(launchers_.begin(), launchers_.end(),
                                          [](auto& a, auto& b) { return a.due < b.due; });
      std::swap(others_[first - launchers_.begin()], others_.back());
      std::swap(*first, launchers_.back());
      mine_ = std::move(others_.back());
      me_ = std::move(launchers_.back());
      others_.pop_back();
      launchers_.pop_back();
      now_ = me_.due;
      require(now_ < longest, "a test never ends");
      if (!act()) continue;
      others_.push_back(std::move(mine_));
      launchers_.push_back(std::move(me_));
    }
    outcome_.seconds = now_;
    return outcome_;
  }

 private:
  const Test& test() const { return suite_.tests[me_.test]; }
  Outcome::Test& result() { return outcome_.tests[me_.test]; }

  void require(bool holds, const char* fault) {
    if (!holds && outcome_.fault.empty()) outcome_.fault = fault;
  }

  // On the GPUs that have the fewest tests.
  void launch(size_t index) {
    std::vector<int> tests_on(suite_.gpus), gpus(suite_.gpus);
    for (const Launcher& launcher : launchers_) {
      for (const int gpu : launcher.gpus) ++tests_on[gpu];
    }
    std::iota(gpus.begin(), gpus.end(), 0);
    std::stable_sort(gpus.begin(), gpus.end(),
                     [&](int a, int b) { return tests_on[a] < tests_on[b]; });
    const Test& test = suite_.tests[index];
    gpus.resize(std::min(test.gpus, suite_.gpus));
    launchers_.push_back({index, gpus, 0, now_ + random_.between(0.001, 0.02)});
    others_.push_back(first_claim(index, gpus, !test.may_stop && test.known == 0));
  }

  Claim first_claim(size_t index, const std::vector<int>& gpus, bool alone) const {
    const Test& test = suite_.tests[index];
    Claim claim;
    claim.pid = static_cast<int>(index);
    for (const int gpu : gpus) claim.parts.push_back({std::to_string(gpu)});
    for (int gpu = 0; alone && gpu < suite_.gpus; ++gpu) {
      if (!claim.part_on(std::to_string(gpu))) claim.parts.push_back({std::to_string(gpu)});
    }
    claim.alone = alone;
    claim.may_stop = test.may_stop && !alone;
    claim.is_sized = test.known > 0;
    claim.clients = alone ? 0 : test.clients;
    claim.cores = test.cores;
    return claim;
  }

  void announce() {
    for (Launcher& launcher : launchers_) {
      if (launcher.waiting_since >= 0 && launcher.due > now_ + after_news)
        launcher.due = now_ + random_.between(0, after_news);
    }
  }

  bool is_granted(const Claim::Part& part) const {
    const Room room{suite_.capacity, 0, 0, suite_.most_clients};
    return part.wanted == 0 || judge_claim(mine_, part, 0, others_, room, now_) == Decision::grant;
  }

  // Asks for what `mine_` wants, and takes it, with `spare` more if that is allowed too.
  bool ask(Mib spare) {
    if (mine_.number == 0 && mine_.is_waiting()) {
      for (const Claim& other : others_) mine_.number = std::max(mine_.number, other.number);
      ++mine_.number;
    }
    mine_.is_stuck = !mine_.has_started && !has_cores(mine_, others_, suite_.cores);
    const bool has_room = std::all_of(mine_.parts.begin(), mine_.parts.end(),
                                      [&](const auto& part) { return is_granted(part); });
    mine_.lacks_cores = mine_.is_stuck && has_room;
    if (mine_.is_stuck || !has_room) {
      if (me_.waiting_since < 0) {
        me_.waiting_since = now_;
        announce();
      }
      me_.due = now_ + interval;
      return false;
    }
    const bool was_holder = mine_.holds_memory();
    for (Claim::Part& part : mine_.parts) {
      if (part.wanted == 0) continue;
      const Mib more = std::min(part.wanted + spare, suite_.capacity);
      const bool is_new_here = part.held == 0;
      part.held = spare > 0 && is_granted({part.device, part.held, more}) ? more : part.wanted;
      part.wanted = 0;
      check(part, was_holder, is_new_here);
    }
    mine_.last_grown = now_;
    if (!was_holder) mine_.first_held = now_;
    stop_waiting();
    return true;
  }

  void stop_waiting() {
    if (me_.waiting_since < 0) return;
    result().waited += now_ - me_.waiting_since;
    me_.waiting_since = me_.victim_since = -1;
    announce();
  }

  void check(const Claim::Part& part, bool was_holder, bool is_new_here) {
    Mib held = part.held, wanted = part.held;
    int clients = mine_.clients;
    bool all_wait = true;
    for (const Claim& other : others_) {
      const Claim::Part* theirs = other.part_on(part.device);
      if (!theirs) continue;
      if (other.holds_memory()) wanted += std::max(theirs->held, theirs->wanted);
      if (theirs->held == 0) continue;
      require(!mine_.alone && !other.alone, "a test that must be alone has company");
      held += theirs->held;
      clients += other.clients;
      all_wait &= other.is_waiting();
    }
    require(held <= suite_.capacity, "a GPU is over capacity");
    require(was_holder || wanted <= suite_.capacity, "a newcomer went before a waiting holder");
    // A test that spreads to a GPU where all wait cannot wait too. If MPS refuses it, it runs
    // again.
    const bool is_exempt =
        !is_new_here || mine_.clients == 0 || held == part.held || (was_holder && all_wait);
    require(is_exempt || clients <= suite_.most_clients, "MPS has too many clients");
  }

  void start() {
    for (Claim::Part& part : mine_.parts)
      part.wanted = mine_.alone ? suite_.capacity : test().known;
    if (!ask(0)) return;
    int busy = 0;
    for (const Claim& other : others_) busy += other.has_started ? other.cores : 0;
    require(busy == 0 || mine_.cores == 0 || busy + mine_.cores <= suite_.cores, "too few cores");
    require(++result().attempts <= 2, "a test runs more than twice");
    mine_.has_started = true;
    me_.due = now_ + test().steps[0].at;
  }

  bool is_victim() {
    others_.push_back(mine_);
    const bool is_named = choose_victim(others_, capacities_) == &others_.back();
    others_.pop_back();
    if (!is_named || me_.victim_since < 0) me_.victim_since = is_named ? now_ : -1;
    return is_named && now_ >= me_.victim_since + patience_with_deadlock;
  }

  bool leave() {
    result().ended = now_;
    announce();
    return false;
  }

  bool give_way() {
    stop_waiting();
    if (!mine_.may_stop) {
      result().was_refused = true;
      ++outcome_.refusals;
      return leave();
    }
    ++outcome_.reruns;
    mine_ = first_claim(me_.test, me_.gpus, true);
    me_.step = 0;
    return true;
  }

  // False once the test has ended.
  bool act() {
    if (!mine_.has_started) {
      start();
      return true;
    }
    const auto& steps = test().steps;
    const size_t gpus = me_.gpus.size();
    if (me_.step == steps.size() * gpus) return leave();
    const Test::Step& step = steps[me_.step / gpus];
    Claim::Part& part = mine_.parts[me_.step % gpus];
    if (step.size > part.held) {
      const bool allocates = me_.step >= gpus;
      const Mib spare = std::clamp<Mib>(step.size / 16, 32, 512);
      mine_.is_sized = false;
      part.wanted = allocates ? step.size : std::max(step.size, test().guess);
      if (!ask(allocates && step.size - part.used < spare ? spare : 0)) {
        for (Claim::Part& each : mine_.parts) each.held = each.used;
        return !mine_.holds_memory() || !is_victim() || give_way();
      }
      mine_.growths += allocates;
    }
    part.used = step.size;
    part.contexts = steps[0].size;
    const size_t next = ++me_.step / gpus;
    me_.due = now_ + (next < steps.size() ? steps[next].at : test().seconds) - step.at;
    return true;
  }

  const Suite& suite_;
  Random random_;
  std::map<std::string, Mib> capacities_;
  // The launcher that acts is taken out of these, which are in the same order.
  std::vector<Claim> others_;
  std::vector<Launcher> launchers_;
  Claim mine_;
  Launcher me_;
  double now_ = 0;
  Outcome outcome_;
};

}  // namespace

Outcome simulate(const Suite& suite, unsigned seed) { return Run(suite, seed).finish(); }

double lower_bound(const Suite& suite) {
  double area = 0, sum = 0, longest = 0;
  for (const Test& test : suite.tests) {
    Mib before = 0;
    for (const Test::Step& step : test.steps) {
      const Mib more = (step.size - before) * std::min(test.gpus, suite.gpus);
      before = step.size;
      area += static_cast<double>(more) * (test.seconds - step.at);
    }
    sum += test.seconds;
    longest = std::max(longest, test.seconds);
  }
  return std::max(
      {area / static_cast<double>(suite.capacity * suite.gpus), sum / suite.jobs, longest});
}

}  // namespace gpuguard::simulation
