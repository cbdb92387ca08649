/* Everything that gpuguard_check_mpi asks of an MPI library, in one program that is both C and C++.
 *
 * With no argument it names the library and never calls MPI_Init, so it needs no launcher. With one
 * it joins a world and runs that batch of tests: "run" for the cheap ones, "io" for files, "gpu" or
 * "pool" for device buffers. Each answer is one line, "gpuguard-mpi <key>=<value>", and the exit
 * status means nothing. */

/* A project's strict -std flag would hide POSIX. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

/* MPI's C++ bindings are slow to compile. */
#ifndef OMPI_SKIP_MPICXX
#define OMPI_SKIP_MPICXX
#endif
#ifndef MPICH_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#endif

#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mpi_answers.h"

/* Libraries that offer only a part of MPI 3 still get the basic tests. */
#if MPI_VERSION >= 3 && defined(MPI_BSEND_OVERHEAD) && defined(MPI_MODE_CREATE)
#define CAN_PROBE_DEFECTS
#include "mpi_defects.h"
#endif

#ifdef __linux__
#include <dlfcn.h>
#include <sys/statvfs.h>
#ifdef CAN_PROBE_DEFECTS
#define CAN_PROBE_DEVICES
#include "mpi_gpu.h"
#endif
#endif

#if defined(OPEN_MPI) && defined(__has_include)
#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif
#elif defined(OPEN_MPI) && OMPI_MAJOR_VERSION >= 2
#include <mpi-ext.h>
#endif

/* Some MPICH derivatives declare this function and do not ship it. */
#if defined(MPIX_GPU_SUPPORT_CUDA) && defined(__ELF__)
#pragma weak MPIX_GPU_query_support
#define CAN_QUERY_GPU_SUPPORT
#endif

/* The header's macros, as text that is read out of the executable without running it. */
#define QUOTE(value) #value
#define MACRO(name) "gpuguard-macro[" #name "=" QUOTE_VALUE(name) "]"
#define QUOTE_VALUE(value) QUOTE(value)
static const char* const header_macros[] = {
    MACRO(OMPI_MAJOR_VERSION),      MACRO(OMPI_MINOR_VERSION), MACRO(OMPI_RELEASE_VERSION),
    MACRO(MPIX_CUDA_AWARE_SUPPORT), MACRO(MPICH_VERSION),      MACRO(I_MPI_VERSION),
    MACRO(MVAPICH_VERSION),         MACRO(MVAPICH2_VERSION),   MACRO(CRAY_MPICH_VERSION),
};

/* MPICH's text has many lines, and only the first is short enough to pass a launcher unbroken. */
static void name_library(int first_line_only) {
#if MPI_VERSION >= 3
  static char text[MPI_MAX_LIBRARY_VERSION_STRING + 1];
  int length = 0;
  char* at;
  MPI_Get_library_version(text, &length);
  if (!first_line_only) {
    printf("%s\n", text);
  }
  text[strcspn(text, "\r\n")] = '\0';
  for (at = text; *at; ++at) {
    if (strchr("\t;[]\\", *at)) {
      *at = ' ';
    }
  }
  answer("library", text);
#else
  (void)first_line_only;
#endif
}

static void query_cuda_support(void) {
#ifdef CAN_QUERY_GPU_SUPPORT
  int (*volatile query)(int, int*) = MPIX_GPU_query_support;
  int supported = 0;
  if (query && query(MPIX_GPU_SUPPORT_CUDA, &supported) == MPI_SUCCESS) {
    answer("cuda-query", supported ? "yes" : "no");
  }
#endif
}

/* The local reduction shows the defect in a world of one, as on a login node. */
static int misorders_unsigned_long(MPI_Op op, unsigned long expected, int rank, int size) {
  unsigned long mine = rank == 0 ? 1 : ULONG_MAX;
  unsigned long result = 0;
  if (size > 1) {
    MPI_Allreduce(&mine, &result, 1, MPI_UNSIGNED_LONG, op, MPI_COMM_WORLD);
  } else {
    result = ULONG_MAX;
    MPI_Reduce_local(&mine, &result, 1, MPI_UNSIGNED_LONG, op);
  }
  return result != expected;
}

static void probe_unsigned_long_minmax(int rank, int size) {
  const int wrong_min = misorders_unsigned_long(MPI_MIN, 1, rank, size);
  const int wrong_max = misorders_unsigned_long(MPI_MAX, ULONG_MAX, rank, size);
  answer_defect("unsigned-long-minmax", wrong_min || wrong_max);
}

static void describe_surroundings(void) {
  const char* slots = getenv("OMPI_UNIVERSE_SIZE");
#ifdef __linux__
  void* ucx = dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD);
  void* symbol = ucx ? dlsym(ucx, "ucp_get_version_string") : NULL;
  const char* (*ucx_version)(void);
  struct statvfs shared;
  char mib[32];
  memcpy(&ucx_version, &symbol, sizeof symbol);
  if (ucx_version) answer("ucx", ucx_version());
  if (statvfs("/dev/shm", &shared) == 0 && shared.f_blocks > 0) {
    snprintf(mib, sizeof mib, "%.0f", (double)shared.f_blocks * shared.f_frsize / (1 << 20));
    answer("shm-mib", mib);
  }
#endif
  if (slots) answer("slots", slots);
}

int main(int argc, char** argv) {
  /* MPIEXEC_POSTFLAGS come before it. */
  const char* batch = argv[argc - 1];
  const int from_pool = strcmp(batch, "pool") == 0;
  const int on_device = from_pool || strcmp(batch, "gpu") == 0;
  const char* obstacle = NULL;
  char world[32];
  int rank = 0;
  int size = 0;
  size_t i;

  forbid_core_files();
  if (argc < 2) {
    for (i = 0; i < sizeof header_macros / sizeof *header_macros; ++i) {
      puts(header_macros[i]);
    }
    name_library(0);
    return 0;
  }

  name_library(1);
#ifdef CAN_PROBE_DEVICES
  if (on_device) obstacle = open_device();
#endif
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  snprintf(world, sizeof world, "%d/%d", rank, size);
  answer("world", world);
  if (strcmp(batch, "run") == 0) {
    query_cuda_support();
    describe_surroundings();
    probe_unsigned_long_minmax(rank, size);
  }
#ifdef CAN_PROBE_DEFECTS
  probe_defects(batch, rank, size);
#endif
#ifdef CAN_PROBE_DEVICES
  if (on_device && size == 2) probe_device_buffers(from_pool, obstacle, rank);
#endif
  begin_step("finalize");
  MPI_Finalize();
  return 0;
}
