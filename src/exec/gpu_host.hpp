// The GPUs of the host that this process runs on, for one attempt. It puts the counter, the gate
// and MPS in place, and reports what they show.
#pragma once

#include "admit/gate.hpp"
#include "exec/admission_setup.hpp"
#include "exec/card_history.hpp"
#include "exec/hosts.hpp"
#include "exec/mps_client.hpp"
#include "link/driver_log.hpp"
#include "model/work_queues.hpp"

namespace gpuguard {

class GpuHost : public Hosts {
 public:
  GpuHost(const Job& job, const Command& command, const Run& run, GpuMonitor& monitor,
          const Conditions& conditions, const NodeSetting* node = nullptr);

  bool try_to_admit() override;
  Strings command_for(const Command& command) override;
  void attend() override;
  double patience() const override { return gate_.patience(); }
  void conclude(bool has_failed, bool is_being_ended) override;
  double uncharged() const override { return gate_.uncharged() - uncharged_at_start_; }
  Strings describe_cards() override;
  void note_interrupt(bool is_coming) override;
  void prepare_for_kill() override { mps_.end_contexts(true); }
  void release(bool was_killed, const std::vector<int>& survivors) override;

  void set_pace_elsewhere(std::optional<Claim::Pace> pace) {
    gate_.surroundings().elsewhere = pace;
  }

 private:
  void set_up_environment();

  const Usage& usage() const { return gate_.meter().usage(); }
  const Positions& given() const { return gate_.state().given; }
  bool has_missed_first_cards_room();
  Mib known_overhead() const;
  Mib peak_on(Position position) const;
  Position fullest() const;
  bool has_used_gpu() const;
  void update_report();
  std::vector<Disturbance> find_disturbances();
  std::optional<DriverAnswers> driver_answers();
  std::optional<Consumption> consumption() const;
  void record_server();

  const Job& job_;
  const Command& command_;
  const Run& run_;
  const Conditions conditions_;
  const NodeSetting* node_;
  const Machine machine_;
  CounterLink counter_;
  DriverLog driver_log_;
  const std::optional<Measurement> measured_;
  const AdmissionSetup admission_;
  MpsClient mps_;
  Gate gate_;
  CardHistory history_;

  Positions order_;  // of the devices as it sees them
  int work_queues_ = usual_work_queues;
  Descriptor claim_for_command_;
  double uncharged_at_start_ = 0;
  std::optional<Shortage> shortage_;
  Mib recorded_server_peak_ = 0;
  bool is_on_fuller_card_ = false;
  bool was_refused_for_tests_ = false;
};

}  // namespace gpuguard
