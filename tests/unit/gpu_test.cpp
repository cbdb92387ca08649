#include <gtest/gtest.h>

#include "gpu/mps_limit.hpp"
#include "gpu/nvml.hpp"
#include "gpu/slurm_allocation.hpp"

namespace gpuguard {
namespace {

TEST(Gpu, MpsLimitFollowsCardAndDriver) {
  EXPECT_EQ(mps_client_limit(61, 13010), 16);
  EXPECT_EQ(mps_client_limit(70, 12040), 48);
  EXPECT_EQ(mps_client_limit(90, 13000), 48);
  EXPECT_EQ(mps_client_limit(90, 13010), 60);
  EXPECT_EQ(mps_client_limit(90, 0), 48);
}

TEST(Gpu, FileCacheLeavesOutWhatProgramsHold) {
  EXPECT_EQ(file_cache_of("Node 1 MemTotal:       99614720 kB\n"
                          "Node 1 Active(anon):     512000 kB\n"
                          "Node 1 Active(file):    1048576 kB\n"
                          "Node 1 Inactive(file):  2097152 kB\n"
                          "Node 1 FilePages:       4194304 kB\n"),
            3072);
  EXPECT_EQ(file_cache_of(""), 0);
}

TEST(Gpu, ASlurmJobWithPartsOfGpusHasThoseGpus) {
  const struct {
    std::string resources;
    int gpus;
    std::vector<std::int64_t> indexes;
    bool is_shared;
  } cases[] = {
      {"shard:2(IDX:0)", 1, {0}, true},   {"mps:a100:50(IDX:1),nic:1(IDX:0)", 1, {1}, true},
      {"shard:2(0/4,2/4)", 1, {1}, true}, {"shard:a100:14(10/10,0/10,4/10)", 2, {0, 2}, true},
      {"mps(CNT:100)", 1, {}, true},      {"gpu:2(IDX:0-1)", 2, {0, 1}, false},
      {"shards:2(IDX:0)", 0, {}, false}};
  for (const auto& wanted : cases) {
    const NodeGroup group = parse_node_groups("Nodes=a Mem=0 GRES=" + wanted.resources).at(0);
    EXPECT_EQ(group.gpus, wanted.gpus) << wanted.resources;
    EXPECT_EQ(group.indexes, wanted.indexes) << wanted.resources;
    EXPECT_EQ(group.is_shared, wanted.is_shared) << wanted.resources;
  }
}

}  // namespace
}  // namespace gpuguard
