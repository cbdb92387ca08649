// Ordinary C++ whose object code needs what recent releases added to libstdc++.
#include <condition_variable>  // wait: GCC 12
#include <iostream>            // its initialiser: GCC 13
#include <vector>              // the check of a length: GCC 11

int main(int argc, char**) noexcept {
  try {
    std::mutex mutex;
    std::unique_lock<std::mutex> lock(mutex);
    std::condition_variable().wait(lock);
    std::cout << std::vector<int>(static_cast<unsigned>(argc)).size();
  } catch (const std::exception&) {  // any other ends in __cxa_call_terminate: GCC 14
    return 1;
  }
}
