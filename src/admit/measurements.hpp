// Measurements of one build, in <build>/gpuguard/measurements/: a small file for each test and
// kind of GPU, so that concurrent runs need no lock.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/device.hpp"
#include "model/size.hpp"
#include "util/record.hpp"
#include "util/text.hpp"

namespace gpuguard {

struct Measurement {
  std::string test;
  std::string scope;        // tells tests of one name apart
  std::string kind;         // of GPU
  std::string fingerprint;  // of the command and its programs
  Mib peak = 0;             // on one device, over all processes, contexts included
  Mib declared = 0;         // likewise; 0 if there is no declaration
  bool complete = false;    // a run reached its end, so `peak` is more than a lower bound
  bool pool = false;        // it sizes itself from the memory that it finds free

  bool all_gpus = false;  // it ran with every GPU visible
  Strings programs;       // those that used the GPU, which a script may hide from the fingerprint
  std::string programs_stamp;

  std::string stamp_programs() const;
  // What later runs reserve.
  Mib with_margin() const;
};

// The most that still counts as within a declaration: the driver rounds every allocation up.
inline Mib tolerated(Mib declared) { return declared > 0 ? declared + 16 : 0; }

std::string kind_of(const Device& device);

class MeasurementStore {
 public:
  explicit MeasurementStore(const std::string& build)
      : directory_(build + "/gpuguard/measurements") {}

  // Damaged files are set aside, with a notice for each.
  std::vector<Measurement> load(std::vector<Record>& notices) const;
  std::optional<Measurement> find(const std::string& test, const std::string& scope,
                                  const std::string& kind) const;
  // Merges with what is stored, never lowering it. A failure to write is passed over.
  void record(Measurement measurement) const;
  void drop(const Measurement& measurement) const;

 private:
  std::string path_of(const Measurement& measurement) const;

  std::string directory_;
};

}  // namespace gpuguard
