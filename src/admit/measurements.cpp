#include "admit/measurements.hpp"

#include <algorithm>
#include <cstdio>

#include "exec/summary.hpp"
#include "util/error.hpp"
#include "util/system.hpp"

namespace gpuguard {
namespace {

constexpr int measurement_format = 1;
constexpr size_t measurement_size_limit = 65536;

std::optional<Record> read_measurement_file(const std::string& path) {
  return unseal(read_file(path, measurement_size_limit).value_or(""));
}

Measurement measurement_from(const Record& record) {
  return {record.text("test"),          record.text("scope"),
          record.text("kind"),          record.text("fingerprint"),
          record.integer("peak"),       record.integer("declared"),
          record.flag("complete"),      record.flag("pool"),
          record.flag("all_gpus"),      words(record.text("programs"), "\n"),
          record.text("programs_stamp")};
}

}  // namespace

Mib Measurement::with_margin() const { return peak == 0 ? 0 : peak + std::max<Mib>(peak / 10, 64); }

std::string Measurement::stamp_programs() const {
  std::string stamps;
  for (const std::string& program : programs) stamps += file_stamp(program) + " ";
  return hash_text(stamps);
}

std::string kind_of(const Device& device) { return device.name + ", " + mib_text(device.total); }

std::string MeasurementStore::path_of(const Measurement& measurement) const {
  return directory_ + "/" +
         hash_text(join({measurement.test, measurement.scope, measurement.kind}, "\x1f"));
}

std::vector<Measurement> MeasurementStore::load(std::vector<Record>& notices) const {
  std::vector<Measurement> measurements;
  for (const std::string& name : list_directory(directory_)) {
    if (contains(name, ".")) continue;  // being written, or set aside
    const std::string path = directory_ + "/" + name;
    if (const auto record = read_measurement_file(path)) {
      if (record->integer("format") == measurement_format)
        measurements.push_back(measurement_from(*record));
    } else if (std::rename(path.c_str(), (path + ".damaged").c_str()) == 0) {
      notices.push_back(notice("gpu-state-damaged", "",
                               "set aside " + path + ".damaged; its test is measured again"));
    }
  }
  return measurements;
}

std::optional<Measurement> MeasurementStore::find(const std::string& test, const std::string& scope,
                                                  const std::string& kind) const {
  Measurement wanted;
  wanted.test = test;
  wanted.scope = scope;
  wanted.kind = kind;
  const auto record = read_measurement_file(path_of(wanted));
  if (!record || record->integer("format") != measurement_format) return std::nullopt;
  return measurement_from(*record);
}

void MeasurementStore::record(Measurement measurement) const {
  const std::string path = path_of(measurement);
  if (const auto stored = read_measurement_file(path)) {
    if (stored->integer("format") != measurement_format) return;  // a later release's
    const Measurement old = measurement_from(*stored);
    if (old.fingerprint == measurement.fingerprint) {
      measurement.peak = std::max(measurement.peak, old.peak);
      measurement.complete |= old.complete;
      measurement.pool |= old.pool;
      if (measurement.programs.empty()) measurement.programs = old.programs;
    }
  }
  Record record;
  record.set("format", measurement_format)
      .set("test", measurement.test)
      .set("scope", measurement.scope);
  record.set("kind", measurement.kind).set("fingerprint", measurement.fingerprint);
  record.set("peak", measurement.peak).set("declared", measurement.declared);
  record.set("complete", measurement.complete).set("pool", measurement.pool);
  record.set("all_gpus", measurement.all_gpus).set("programs", join(measurement.programs, "\n"));
  record.set("programs_stamp", measurement.stamp_programs());
  try {
    if (make_directories(directory_)) replace_file(path, seal(record));
  } catch (const Error&) {
    // The test will run alone and be measured again.
  }
}

void MeasurementStore::drop(const Measurement& measurement) const {
  unlink(path_of(measurement).c_str());
}

}  // namespace gpuguard
