// The texts that give each clue, as CUDA, its libraries and the MPIs print them.
#pragma once

#include <string_view>

#include "diagnose/clues.hpp"

namespace gpuguard {

// What the rest of the line must be like; see wording.cpp.
enum class Form : std::uint8_t {
  marker,       // anything
  message,      // neither source code nor a compiler's remark
  error,        // and not a warning, nor an error that was expected
  name,         // and a whole identifier, on a line that reports a failure
  memory,       // "out of memory", as a failure
  gpu_error,    // an error, on a line that names the GPU
  kernel,       // an error, on a line that names a kernel or a thread of one
  assertion,    // of a kernel, about something other than a pointer
  cufft_code,   // a cuFFT call with a numeric status
  cuda_code,    // a CUDA error by its number
  frame,        // a function in a backtrace
  with_number,  // a message that goes on with a number
  read_errno,   // a failed read of another rank's memory
  launcher,     // a message on a line that names an MPI launcher
};

struct Phrase {
  std::string_view text;
  Clue clue;
  Form form;
};

constexpr size_t shortest_phrase = 7;

inline constexpr Phrase phrases[] = {
    {"[ RUN      ]", Clue::case_began, Form::marker},
    {"[       OK ]", Clue::case_passed, Form::marker},
    {"[  SKIPPED ]", Clue::case_passed, Form::marker},
    {"[  FAILED  ]", Clue::case_failed, Form::marker},

    {"out of memory", Clue::gpu_memory, Form::memory},
    {"cudaErrorMemoryAllocation", Clue::gpu_memory, Form::name},
    {"CUDA_ERROR_OUT_OF_MEMORY", Clue::gpu_memory, Form::name},
    {"RMM_ERROR_OUT_OF_MEMORY", Clue::gpu_memory, Form::name},
    {"CUFFT_ALLOC_FAILED", Clue::gpu_memory, Form::name},
    {"CUBLAS_STATUS_ALLOC_FAILED", Clue::gpu_memory, Form::name},
    {"CUSPARSE_STATUS_ALLOC_FAILED", Clue::gpu_memory, Form::name},
    {"CUSOLVER_STATUS_ALLOC_FAILED", Clue::gpu_memory, Form::name},
    {"Cuda memory space failed to allocate", Clue::gpu_memory, Form::error},
    {"CudaUVM memory space failed to allocate", Clue::gpu_memory, Form::error},
    {"MemorySpace named \"Cuda\" failed", Clue::gpu_memory, Form::error},
    {"MemorySpace named \"CudaUVM\" failed", Clue::gpu_memory, Form::error},
    {"cuda.memory.OutOfMemoryError: ", Clue::gpu_memory, Form::error},
    {"an illegal memory access was encountered", Clue::illegal_access, Form::error},
    {"cudaErrorIllegalAddress", Clue::illegal_access, Form::name},
    {"CUDA_ERROR_ILLEGAL_ADDRESS", Clue::illegal_access, Form::name},
    {"unspecified launch failure", Clue::kernel_fault, Form::error},
    {"cudaErrorLaunchFailure", Clue::kernel_fault, Form::name},
    {"device-side assert triggered", Clue::kernel_assertion, Form::error},
    {"CUFFT_INTERNAL_ERROR", Clue::cufft_failure, Form::name},
    {"CUFFT_INVALID_SIZE", Clue::cufft_failure, Form::name},
    {"cufftPlan", Clue::cufft_failure, Form::cufft_code},
    {"cufftMake", Clue::cufft_failure, Form::cufft_code},
    {"cufftCreate", Clue::cufft_failure, Form::cufft_code},
    {"cufftExec", Clue::cufft_failure, Form::cufft_code},
    {"cufft error", Clue::cufft_failure, Form::cufft_code},
    {"cufft plan", Clue::cufft_failure, Form::cufft_code},
    {"CUDA error", Clue::gpu_memory, Form::cuda_code},
    {"CUDA driver error", Clue::gpu_memory, Form::cuda_code},
    {"CUDA runtime error", Clue::gpu_memory, Form::cuda_code},

    {"Allocation failed", Clue::kernel_allocation, Form::kernel},
    {"] Assertion `", Clue::plain_assertion, Form::assertion},
    {"malloc failed", Clue::kernel_allocation, Form::kernel},
    {"malloc returned null", Clue::kernel_allocation, Form::kernel},
    {"malloc() returned null", Clue::kernel_allocation, Form::kernel},

    {"no kernel image is available", Clue::no_image, Form::error},
    {"cudaErrorNoKernelImageForDevice", Clue::no_image, Form::name},
    {"CUDA_ERROR_NO_BINARY_FOR_GPU", Clue::no_image, Form::name},
    {"ERROR: likely mismatch of architecture", Clue::no_image, Form::error},
    {"ERROR: running kernels compiled for compute capability", Clue::no_image, Form::error},
    {"PTX was compiled with an unsupported toolchain", Clue::ptx_too_new, Form::error},
    {"cudaErrorUnsupportedPtxVersion", Clue::ptx_too_new, Form::name},
    {"CUDA_ERROR_UNSUPPORTED_PTX_VERSION", Clue::ptx_too_new, Form::name},
    {"driver version is insufficient for CUDA", Clue::driver_too_old, Form::error},
    {"cudaErrorInsufficientDriver", Clue::driver_too_old, Form::name},
    {"NVIDIA driver on your system is too old", Clue::driver_too_old, Form::error},
    {"CUDA driver is a stub library", Clue::driver_stub, Form::error},
    {"cudaErrorStubLibrary", Clue::driver_stub, Form::name},
    {"CUDA_ERROR_STUB_LIBRARY", Clue::driver_stub, Form::name},
    {"unsupported display driver / cuda driver", Clue::driver_mismatch, Form::error},
    {"forward compatibility was attempted on non supported HW", Clue::driver_mismatch, Form::error},
    {"cudaErrorSystemDriverMismatch", Clue::driver_mismatch, Form::name},
    {"CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", Clue::driver_mismatch, Form::name},
    {"cudaErrorCompatNotSupportedOnDevice", Clue::driver_mismatch, Form::name},
    {"NVML: Driver/library version mismatch", Clue::driver_mismatch, Form::error},
    {"no CUDA-capable device is detected", Clue::no_device, Form::error},
    {"cudaErrorNoDevice", Clue::no_device, Form::name},
    {"CUDA_ERROR_NO_DEVICE", Clue::no_device, Form::name},
    {"busy or unavailable", Clue::device_busy, Form::gpu_error},
    {"cudaErrorDevicesUnavailable", Clue::device_busy, Form::name},
    {"CUDA_ERROR_DEVICE_UNAVAILABLE", Clue::device_busy, Form::name},
    {"exclusive-thread device already in use", Clue::device_busy, Form::error},
    {"cudaErrorMpsConnectionFailed", Clue::mps_refusal, Form::name},
    {"CUDA_ERROR_MPS_CONNECTION_FAILED", Clue::mps_refusal, Form::name},
    {"MPS client failed to connect", Clue::mps_refusal, Form::error},
    {"cudaErrorMpsRpcFailure", Clue::mps_refusal, Form::name},
    {"CUDA_ERROR_MPS_RPC_FAILURE", Clue::mps_refusal, Form::name},
    {"between the MPS server and the MPS client failed", Clue::mps_refusal, Form::error},
    {"cudaErrorMpsServerNotReady", Clue::mps_refusal, Form::name},
    {"CUDA_ERROR_MPS_SERVER_NOT_READY", Clue::mps_refusal, Form::name},
    {"MPS server is not ready", Clue::mps_refusal, Form::error},
    {"cudaErrorMpsMaxClientsReached", Clue::mps_refusal, Form::name},
    {"CUDA_ERROR_MPS_MAX_CLIENTS_REACHED", Clue::mps_refusal, Form::name},
    {"required to create MPS client", Clue::mps_refusal, Form::error},
    {"cudaErrorMpsMaxConnectionsReached", Clue::mps_refusal, Form::name},
    {"CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED", Clue::mps_refusal, Form::name},
    {"required to support device connections", Clue::mps_refusal, Form::error},
    {"cudaErrorMpsClientTerminated", Clue::mps_refusal, Form::name},
    {"CUDA_ERROR_MPS_CLIENT_TERMINATED", Clue::mps_refusal, Form::name},
    {"MPS client has been terminated", Clue::mps_refusal, Form::error},
    {"cudaErrorCdpNotSupported", Clue::mps_refusal, Form::name},
    {"CUDA_ERROR_CDP_NOT_SUPPORTED", Clue::mps_refusal, Form::name},
    {"like MPS, does not support it", Clue::mps_refusal, Form::error},

    {"Segmentation fault", Clue::segfault, Form::message},
    {"Signal code: Invalid permissions", Clue::protected_page, Form::message},
    {"invalid permissions for mapped object", Clue::protected_page, Form::message},
    {"Address not mapped", Clue::unmapped_page, Form::message},
    {"opal_convertor_", Clue::mpi_transfer_frame, Form::frame},
    {"non_overlap_copy_content", Clue::mpi_transfer_frame, Form::frame},
    {"mca_pml_", Clue::mpi_transfer_frame, Form::frame},
    {"ompi_coll_base_", Clue::mpi_transfer_frame, Form::frame},
    {"ompi_datatype_sndrcv", Clue::mpi_transfer_frame, Form::frame},
    {"ucp_dt_", Clue::mpi_transfer_frame, Form::frame},
    {"ucp_tag_", Clue::mpi_transfer_frame, Form::frame},
    {"ep_am_short", Clue::mpi_transfer_frame, Form::frame},
    {"ep_am_bcopy", Clue::mpi_transfer_frame, Form::frame},
    {"MPIR_Localcopy", Clue::mpi_transfer_frame, Form::frame},
    {"MPIR_Typerep_", Clue::mpi_transfer_frame, Form::frame},
    {"MPI_Send", Clue::mpi_transfer_frame, Form::frame},
    {"MPI_Isend", Clue::mpi_transfer_frame, Form::frame},
    {"MPI_Ssend", Clue::mpi_transfer_frame, Form::frame},
    {"MPI_Recv", Clue::mpi_transfer_frame, Form::frame},
    {"MPI_Wait", Clue::mpi_transfer_frame, Form::frame},
    {"MPI_Bcast", Clue::mpi_transfer_frame, Form::frame},
    {"MPI_Alltoall", Clue::mpi_transfer_frame, Form::frame},
    {"MPI_Allreduce", Clue::mpi_transfer_frame, Form::frame},
    {"MPI_Allgather", Clue::mpi_transfer_frame, Form::frame},
    {"process_vm_readv", Clue::mpi_bad_address, Form::read_errno},
    {"Read -1, expected", Clue::mpi_bad_address, Form::read_errno},
    {"but your MPI is not GPU-aware", Clue::mpi_not_gpu_aware, Form::error},
    {"GTL library is not linked", Clue::gtl_missing, Form::message},
    {"cuIpcGetMemHandle: invalid argument", Clue::ipc_handle_refused, Form::message},
    {"cuIpcCloseMemHandle failed", Clue::ipc_close_failed, Form::message},
    {"] Sleep on ", Clue::finalize_sleep, Form::with_number},

    {"There are not enough slots available", Clue::too_few_slots, Form::message},
    {"All nodes which are allocated for this job are already filled", Clue::too_few_slots,
     Form::message},
    {"More processors requested than permitted", Clue::too_few_slots, Form::launcher},
    {"unable to find the specified executable", Clue::no_executable, Form::launcher},
    {"unable to launch the specified application", Clue::no_executable, Form::launcher},
    {"execvp error on file", Clue::no_executable, Form::message},
    {"error: execve(): ", Clue::no_executable, Form::launcher},
    {"has detected an attempt to run as root", Clue::root_refused, Form::message},
    {"A call to mkdir was unable to create the desired", Clue::session_directory, Form::message},
    {"orte_session_dir failed", Clue::session_directory, Form::message},
    {"prte_session_dir failed", Clue::session_directory, Form::message},
    {"Unable to create step for job", Clue::step_refused, Form::launcher},
    {"Unable to allocate resources", Clue::step_refused, Form::launcher},
    {"appears to have been direct launched using", Clue::no_pmi, Form::message},
    {"unrecognized argument", Clue::bad_launcher_flag, Form::launcher},
    {"An unrecognized option was included on", Clue::bad_launcher_flag, Form::launcher},
    {"Error: unknown option", Clue::bad_launcher_flag, Form::launcher},
    {"Bus error: nonexistent physical address", Clue::unbacked_page, Form::message},
    {"Non-existant physical address", Clue::unbacked_page, Form::message},
};

}  // namespace gpuguard
