// GoogleTest's main for a program that runs on several ranks. Its one argument is their number.
#include <gtest/gtest.h>
#include <mpi.h>

#include <iostream>
#include <string>

namespace {

// A rank that has failed may skip a collective call, and the others would wait for it for ever.
class abort_on_failure : public testing::EmptyTestEventListener {
 public:
  explicit abort_on_failure(int rank) : rank_(rank) {}

  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (result.failed()) {
      std::cerr << "rank " << rank_ << ": " << result << '\n';
      MPI_Abort(MPI_COMM_WORLD, 1);
    }
  }

 private:
  int rank_;
};

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  testing::InitGoogleTest(&argc, argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  // Under another MPI's launcher each process is a world of one, in which every test would pass.
  if (argc != 2 || std::to_string(ranks) != argv[1]) {
    std::cerr << "usage: mpiexec -n <ranks> " << argv[0] << " <ranks> (this world has " << ranks
              << ")\n";
    MPI_Finalize();
    return 2;
  }

  // The list owns its listeners.
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  if (rank != 0) {
    delete listeners.Release(listeners.default_result_printer());
  }
  listeners.Append(new abort_on_failure(rank));
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  return status;
}
