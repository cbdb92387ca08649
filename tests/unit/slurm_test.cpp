#include <gtest/gtest.h>

#include "admit/claim_file.hpp"
#include "exec/slurm/deadlock.hpp"
#include "gpu/slurm_allocation.hpp"
#include "model/srun.hpp"

namespace gpuguard {
namespace {

TEST(Slurm, ExpandsHostLists) {
  EXPECT_EQ(expand_host_list("n[08-10,7],gpu1"), (Strings{"n08", "n09", "n10", "n7", "gpu1"}));
  EXPECT_EQ(expand_host_list("r[1-2]n[1-2]"), (Strings{"r1n1", "r1n2", "r2n1", "r2n2"}));
  EXPECT_EQ(expand_host_list("n[1-999999999]").size(), 65536U);
}

TEST(Slurm, ReadsTheGpusOfEachNode) {
  const auto groups = parse_node_groups(
      "   NumNodes=4 NumCPUs=8\n   JOB_GRES=gpu:7\n"
      "     Nodes=n[1-2] CPU_IDs=0-7 Mem=0 "
      "GRES=gpu:a100:2(IDX:0,3),gpu:v100:1(IDX:1),nic:1(IDX:0)\n"
      "     Nodes=n3 CPU_IDs=0 Mem=0 GRES_IDX=gpu(IDX:2)\n"
      "     Nodes=n4 CPU_IDs=0 Mem=0 GRES=\n");
  ASSERT_EQ(groups.size(), 3U);
  EXPECT_EQ(groups[0].indexes, (std::vector<std::int64_t>{0, 3, 1}));
  EXPECT_EQ(groups[1].gpus, 1);
  EXPECT_EQ(groups[2].gpus, 0);
}

std::string program_of(const Strings& command) {
  const auto srun = find_srun(command);
  return !srun ? "no srun" : srun->program ? command[*srun->program] : "unclear";
}

TEST(Slurm, FindsTheProgramThatSrunStarts) {
  EXPECT_EQ(program_of(words("srun -n 4 app -n 2")), "app");
  EXPECT_EQ(program_of(words("env A=b /usr/bin/srun -lun4 -K --mpi pmix --exact app")), "app");
  EXPECT_EQ(program_of(words("srun --task-prolog /bin/sh --exclusive -c 2 -- app")), "app");
  EXPECT_EQ(program_of(words("srun --unbuf app x")), "app");
  EXPECT_EQ(program_of(words("srun --site-flag /bin/sh x")), "/bin/sh");
  EXPECT_EQ(program_of(words("srun -n1 a : -n2 b")), "unclear");
  EXPECT_EQ(program_of(words("srun --multi-prog ranks.conf")), "unclear");
  EXPECT_EQ(program_of({"sh", "-c", "cd x && srun -n2 app"}), "unclear");
  EXPECT_EQ(program_of(words("mpiexec -n 2 srun_test")), "no srun");
  EXPECT_EQ(program_of(words("srun --version")), "no srun");
}

TEST(Slurm, TellsAWrapperFromAProgramThatIsGivenSrun) {
  for (const char* front : {"", "env -u A B=c", "/bin/cmake -E chdir d timeout -s INT 5"})
    EXPECT_FALSE(find_srun(words(std::string(front) + " srun app"))->is_argument) << front;
  for (const char* front : {"run.sh", "env A=b driver --launcher", "cmake -P run.cmake"})
    EXPECT_TRUE(find_srun(words(std::string(front) + " srun app"))->is_argument) << front;
}

using Elsewhere = Claim::Elsewhere;

Claim step_claim(std::int64_t precedence, Mib held, Mib wanted, Elsewhere elsewhere) {
  Claim claim;
  claim.parts = {{"gpu", held, wanted}};
  claim.precedence = precedence;
  claim.elsewhere = elsewhere;
  return claim;
}

TEST(AcrossNodes, OfTwoStepsThatWaitForEachOtherTheYoungerGivesWay) {
  const auto gives_way = [](std::int64_t waiter, std::int64_t holder) {
    return patience_across_nodes(step_claim(waiter, 0, 5000, Elsewhere::runs),
                                 {step_claim(holder, 5000, 0, Elsewhere::is_stalled)})
        .has_value();
  };
  const std::int64_t older = precedence_of(10, true), younger = precedence_of(20, true);
  EXPECT_TRUE(gives_way(younger, older));
  EXPECT_FALSE(gives_way(older, younger));
  // Unless it may not be stopped, or has not started.
  for (const std::int64_t spared : {precedence_of(20, false), std::int64_t{0}}) {
    EXPECT_FALSE(gives_way(spared, older));
    EXPECT_TRUE(gives_way(older, spared));
  }
}

TEST(AcrossNodes, TheLedgerCarriesWhatOtherKeepersNeed) {
  const Claim claim =
      step_claim(precedence_of(4'000'000'000'000'000, true), 1, 0, Elsewhere::is_stalled);
  const Claim read = parse_claim(claim_text(claim)).value();
  EXPECT_EQ(read.precedence, claim.precedence);
  EXPECT_EQ(read.elsewhere, claim.elsewhere);
}

TEST(AcrossNodes, NobodyGivesWayWhileSomethingMayStillEnd) {
  const Claim waiter = step_claim(20, 0, 5000, Elsewhere::runs);
  EXPECT_FALSE(patience_across_nodes(waiter, {step_claim(10, 5000, 0, Elsewhere::waits)}));
  EXPECT_FALSE(patience_across_nodes(waiter, {step_claim(10, 4000, 0, Elsewhere::is_stalled),
                                              step_claim(0, 1000, 0, Elsewhere::runs)}));
}

TEST(AcrossNodes, AYoungerStepGetsItsTurnFirst) {
  const Claim waiter = step_claim(20, 0, 5000, Elsewhere::runs);
  const Claim older = step_claim(10, 4000, 0, Elsewhere::is_stalled);
  EXPECT_GT(patience_across_nodes(waiter, {older, step_claim(30, 100, 5000, Elsewhere::runs)}),
            patience_across_nodes(waiter, {older}).value());
}

}  // namespace
}  // namespace gpuguard
