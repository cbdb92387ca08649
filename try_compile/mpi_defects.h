/* The MPI probe's tests of known defects. Each returns whether this rank saw its defect, or -1 if
 * it cannot tell. */
#ifndef GPUGUARD_MPI_DEFECTS_H
#define GPUGUARD_MPI_DEFECTS_H

#include <mpi.h>

#include "mpi_answers.h"

enum { capacity = 2 << 20 };
static int values[capacity];

static void fill(int count, int first) {
  int i;
  for (i = 0; i < count; ++i) values[i] = first + i;
}

static int differs(int count, int first) {
  int i;
  for (i = 0; i < count; ++i) {
    if (values[i] != first + i) return 1;
  }
  return 0;
}

/* Large enough that shared-memory transports read the sender's memory directly. */
static int loses_large_message(int rank) {
  enum { count = 1 << 17 };
  fill(count, rank);
  if (rank == 0) {
    MPI_Send(values, count, MPI_INT, 1, 0, MPI_COMM_WORLD);
  } else {
    MPI_Recv(values, count, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  return differs(count, 0);
}

static int spoils_alltoallv_in_place(int rank) {
  enum { count = 4 };
  const int peer = 1 - rank;
  int counts[2] = {0, 0};
  int offsets[2] = {0, 0};
  counts[peer] = count;
  fill(count, 50 * rank);
  MPI_Alltoallv(MPI_IN_PLACE, counts, offsets, MPI_INT, values, counts, offsets, MPI_INT,
                MPI_COMM_WORLD);
  return differs(count, 50 * peer);
}

static int ignores_split_key(int rank) {
  MPI_Comm reversed;
  int position = 0;
  int sharing = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 1 - rank, MPI_INFO_NULL, &reversed);
  MPI_Comm_rank(reversed, &position);
  MPI_Comm_size(reversed, &sharing);
  MPI_Comm_free(&reversed);
  return sharing == 2 ? position != 1 - rank : -1;
}

/* Both neighbours are one process, and what it sent upwards must arrive from below. */
static int swaps_halos(int blocking) {
  enum { downwards = 1, upwards = 2 };
  int sent[2] = {downwards, upwards};
  int halos[2] = {0, 0};
  int wraps = 1;
  int extent = 0;
  MPI_Comm line;
  MPI_Request request;
  MPI_Comm_size(MPI_COMM_WORLD, &extent);
  MPI_Cart_create(MPI_COMM_WORLD, 1, &extent, &wraps, 0, &line);
  if (blocking) {
    MPI_Neighbor_alltoall(sent, 1, MPI_INT, halos, 1, MPI_INT, line);
  } else {
    MPI_Ineighbor_alltoall(sent, 1, MPI_INT, halos, 1, MPI_INT, line, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Comm_free(&line);
  return halos[0] != upwards || halos[1] != downwards;
}

static int swaps_halos_blocking(int rank) { return (void)rank, swaps_halos(1); }
static int swaps_halos_nonblocking(int rank) { return (void)rank, swaps_halos(0); }

static int resends_old_contents(int rank) {
  enum { count = 1 << 15, starts = 3 };
  void* attached = values + count;
  int bytes = (starts + 1) * (count * (int)sizeof(int) + MPI_BSEND_OVERHEAD);
  int stale = 0;
  int start;
  MPI_Request request;
  MPI_Buffer_attach(attached, bytes);
  if (rank == 0) {
    MPI_Bsend_init(values, count, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
  } else {
    MPI_Recv_init(values, count, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
  }
  for (start = 1; start <= starts; ++start) {
    fill(count, rank == 0 ? start : 0);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    stale |= differs(count, start);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Request_free(&request);
  MPI_Buffer_detach(&attached, &bytes);
  return stale;
}

/* The receive is too short for the message, which is an error. */
static int hides_truncation(int rank) {
  int result = MPI_SUCCESS;
  int complete = 0;
  MPI_Request request;
  MPI_Status status;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  if (rank == 0) {
    MPI_Send(values, 2, MPI_INT, 1, 0, MPI_COMM_WORLD);
    return -1;
  }
  MPI_Irecv(values, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
  while (result == MPI_SUCCESS && !complete) result = MPI_Testall(1, &request, &complete, &status);
  return result == MPI_SUCCESS;
}

static int open_scratch_file(MPI_Comm comm, const char* name, MPI_File* file) {
  const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
  return MPI_File_open(comm, name, mode, MPI_INFO_NULL, file) == MPI_SUCCESS;
}

static int misses_end_of_file(int rank) {
  MPI_File file;
  MPI_Offset size = 0;
  MPI_Offset end = 0;
  if (rank != 0 || !open_scratch_file(MPI_COMM_SELF, "mpi-seek.tmp", &file)) return -1;
  MPI_File_write_at(file, 0, values, capacity - 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_get_size(file, &size);
  MPI_File_seek(file, 0, MPI_SEEK_END);
  MPI_File_get_position(file, &end);
  MPI_File_close(&file);
  return size == (MPI_Offset)sizeof(int) * (capacity - 1) ? end != size : -1;
}

/* Rank 0 reads the whole file while rank 1 reads every other one of its first values. */
static int misreads_overlap(int rank) {
  enum { count = 512, picked = 8 };
  MPI_File file;
  MPI_Datatype pattern;
  int result;
  if (!open_scratch_file(MPI_COMM_WORLD, "mpi-read.tmp", &file)) return -1;
  fill(count, 1);
  /* Both write all of it, so neither depends on seeing the other's data. */
  if (MPI_File_write_at(file, 0, values, count, MPI_INT, MPI_STATUS_IGNORE) != MPI_SUCCESS) {
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_File_sync(file);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Type_vector(rank == 0 ? 1 : picked, rank == 0 ? count : 1, 2, MPI_INT, &pattern);
  MPI_Type_commit(&pattern);
  MPI_File_set_view(file, 0, MPI_INT, pattern, "native", MPI_INFO_NULL);
  fill(count, -count);
  result = MPI_File_read_all(file, values, rank == 0 ? count : picked, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  MPI_Type_free(&pattern);
  return rank == 0 && result == MPI_SUCCESS ? differs(count, 1) : -1;
}

static const struct {
  const char* batch;
  const char* key;
  int fewest_ranks;
  int (*test)(int rank);
} defect_tests[] = {
    {"run", "large-message", 2, loses_large_message},
    {"run", "alltoallv-in-place", 2, spoils_alltoallv_in_place},
    {"run", "split-type-key", 2, ignores_split_key},
    {"run", "neighbor-periodic", 1, swaps_halos_blocking},
    {"run", "ineighbor-periodic", 1, swaps_halos_nonblocking},
    {"run", "bsend-init-stale", 2, resends_old_contents},
    {"run", "testall-hides-errors", 2, hides_truncation},
    {"io", "io-seek-end", 1, misses_end_of_file},
    {"io", "io-read-overlap", 2, misreads_overlap},
};

static void probe_defects(const char* batch, int rank, int size) {
  size_t i;
  for (i = 0; i < sizeof defect_tests / sizeof *defect_tests && size <= 2; ++i) {
    int found;
    if (strcmp(defect_tests[i].batch, batch) != 0 || size < defect_tests[i].fewest_ranks) continue;
    begin_step(defect_tests[i].key);
    found = defect_tests[i].test(rank);
    if (found >= 0) answer_defect(defect_tests[i].key, found);
  }
}

#endif
