// Tells a test's processes at once, and with no system call, that their launcher has been killed.
// The launcher holds a robust mutex, which the kernel marks when its owner dies.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cerrno>

namespace gpuguard {

// It lives in shared memory. All zeros is one that nobody holds, and that is never cut.
class Lifeline {
 public:
  // For the launcher, on a thread that lasts. It must let go before it unmaps the memory.
  void hold() {
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    is_held_ = pthread_mutex_init(&mutex_, &kind) == 0 && pthread_mutex_lock(&mutex_) == 0;
    pthread_mutexattr_destroy(&kind);
  }
  void let_go() {
    if (is_held_.exchange(false)) pthread_mutex_unlock(&mutex_);
  }

  // Whether its holder has died without letting go.
  bool is_cut() {
    if (is_held_ && !is_cut_) {
      const int status = pthread_mutex_trylock(&mutex_);
      if (status == EOWNERDEAD && is_held_) is_cut_ = true;
      if (status == EOWNERDEAD || status == 0) pthread_mutex_unlock(&mutex_);
    }
    return is_cut_;
  }

 private:
  pthread_mutex_t mutex_;
  std::atomic<bool> is_held_;
  std::atomic<bool> is_cut_;  // the kernel's mark shows only to the first that looks
};

}  // namespace gpuguard
