#include "diagnose/cuda_errors.hpp"

#include <stdexcept>

#include "diagnose/lines.hpp"
#include "util/text.hpp"

namespace gpuguard {
namespace {

// The codes that are left out report a program's own mistakes: a bad argument, handle, launch
// configuration or order of calls.
constexpr CudaError listed_errors[] = {
    {2, "cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY", "out of memory", Form::memory},
    {3, "cudaErrorInitializationError", "CUDA_ERROR_NOT_INITIALIZED", "initialization error",
     Form::gpu_error},
    {13, "cudaErrorInvalidSymbol", "", "invalid device symbol"},
    {34, "cudaErrorStubLibrary", "CUDA_ERROR_STUB_LIBRARY", "CUDA driver is a stub library"},
    {35, "cudaErrorInsufficientDriver", "", "driver version is insufficient for CUDA"},
    {36, "cudaErrorCallRequiresNewerDriver", "CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER",
     "not supported in the installed CUDA driver"},
    {46, "cudaErrorDevicesUnavailable", "CUDA_ERROR_DEVICE_UNAVAILABLE", "busy or unavailable",
     Form::gpu_error},
    {98, "cudaErrorInvalidDeviceFunction", "", "invalid device function"},
    {100, "cudaErrorNoDevice", "CUDA_ERROR_NO_DEVICE", "no CUDA-capable device is detected"},
    {101, "cudaErrorInvalidDevice", "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
    {102, "cudaErrorDeviceNotLicensed", "CUDA_ERROR_DEVICE_NOT_LICENSED",
     "have valid Grid license"},
    {103, "cudaErrorSoftwareValidityNotEstablished", "", "integrity checks failed",
     Form::gpu_error},
    {200, "cudaErrorInvalidKernelImage", "CUDA_ERROR_INVALID_IMAGE",
     "device kernel image is invalid"},
    {209, "cudaErrorNoKernelImageForDevice", "CUDA_ERROR_NO_BINARY_FOR_GPU",
     "no kernel image is available"},
    {214, "cudaErrorECCUncorrectable", "CUDA_ERROR_ECC_UNCORRECTABLE",
     "uncorrectable ECC error encountered"},
    {215, "cudaErrorUnsupportedLimit", "CUDA_ERROR_UNSUPPORTED_LIMIT",
     "limit is not supported on this architecture"},
    {216, "cudaErrorDeviceAlreadyInUse", "CUDA_ERROR_CONTEXT_ALREADY_IN_USE",
     "exclusive-thread device already in use"},
    {217, "cudaErrorPeerAccessUnsupported", "CUDA_ERROR_PEER_ACCESS_UNSUPPORTED",
     "peer access is not supported between"},
    {218, "cudaErrorInvalidPtx", "CUDA_ERROR_INVALID_PTX", "a PTX JIT compilation failed"},
    {220, "cudaErrorNvlinkUncorrectable", "CUDA_ERROR_NVLINK_UNCORRECTABLE",
     "uncorrectable NVLink error"},
    {221, "cudaErrorJitCompilerNotFound", "CUDA_ERROR_JIT_COMPILER_NOT_FOUND",
     "PTX JIT compiler library not found"},
    {222, "cudaErrorUnsupportedPtxVersion", "CUDA_ERROR_UNSUPPORTED_PTX_VERSION",
     "PTX was compiled with an unsupported toolchain"},
    {223, "cudaErrorJitCompilationDisabled", "CUDA_ERROR_JIT_COMPILATION_DISABLED",
     "PTX JIT compilation was disabled"},
    {224, "cudaErrorUnsupportedExecAffinity", "CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY",
     "execution affinity is not supported"},
    {304, "cudaErrorOperatingSystem", "CUDA_ERROR_OPERATING_SYSTEM", "OS call failed or operation"},
    {500, "cudaErrorSymbolNotFound", "CUDA_ERROR_NOT_FOUND", "named symbol not found"},
    {700, "cudaErrorIllegalAddress", "CUDA_ERROR_ILLEGAL_ADDRESS",
     "an illegal memory access was encountered"},
    {702, "cudaErrorLaunchTimeout", "CUDA_ERROR_LAUNCH_TIMEOUT", "the launch timed out and was"},
    {710, "cudaErrorAssert", "CUDA_ERROR_ASSERT", "device-side assert triggered"},
    {711, "cudaErrorTooManyPeers", "CUDA_ERROR_TOO_MANY_PEERS", "peer mapping resources exhausted"},
    {719, "cudaErrorLaunchFailure", "CUDA_ERROR_LAUNCH_FAILED", "unspecified launch failure"},
    {801, "cudaErrorNotSupported", "CUDA_ERROR_NOT_SUPPORTED", "operation not supported",
     Form::gpu_error},
    {802, "cudaErrorSystemNotReady", "CUDA_ERROR_SYSTEM_NOT_READY", "system not yet initialized"},
    {803, "cudaErrorSystemDriverMismatch", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH",
     "unsupported display driver / cuda driver"},
    {804, "cudaErrorCompatNotSupportedOnDevice", "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE",
     "forward compatibility was attempted on non"},
    {805, "cudaErrorMpsConnectionFailed", "CUDA_ERROR_MPS_CONNECTION_FAILED",
     "MPS client failed to connect"},
    {806, "cudaErrorMpsRpcFailure", "CUDA_ERROR_MPS_RPC_FAILURE",
     "call between the MPS server and the MPS"},
    {807, "cudaErrorMpsServerNotReady", "CUDA_ERROR_MPS_SERVER_NOT_READY",
     "MPS server is not ready"},
    {808, "cudaErrorMpsMaxClientsReached", "CUDA_ERROR_MPS_MAX_CLIENTS_REACHED",
     "required to create MPS client"},
    {809, "cudaErrorMpsMaxConnectionsReached", "CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED",
     "required to support device connections"},
    {810, "cudaErrorMpsClientTerminated", "CUDA_ERROR_MPS_CLIENT_TERMINATED",
     "MPS client has been terminated"},
    {811, "cudaErrorCdpNotSupported", "CUDA_ERROR_CDP_NOT_SUPPORTED",
     "like MPS, does not support it"},
    {999, "cudaErrorUnknown", "CUDA_ERROR_UNKNOWN", "unknown error", Form::gpu_error},
};

// Whether `name`, which starts like an error's, is one and is not about memory.
bool is_other_error_name(std::string_view name) {
  return !contains(lower(name), "check") && name != cuda_error(2).runtime_name &&
         name != cuda_error(2).driver_name;
}

}  // namespace

Phrases error_number_leads() {
  static const Phrases table = {
      {"CUDA error", Form::cuda_lead},
      {"CUDA driver error", Form::cuda_lead},
      {"CUDA runtime error", Form::cuda_lead},
      {"CUDA failure", Form::cuda_lead},
      {"CUDA API error", Form::cuda_lead},
      {"cudaError", Form::cuda_lead},
      {"CUresult", Form::cuda_lead},
      {"returned", Form::call_lead},
      {"return value", Form::call_lead},
      {" failed", Form::call_lead},
      {"error code", Form::call_lead},
      {"failure", Form::call_lead},
      {"error: ", Form::call_lead},
      {"status:", Form::call_lead},
      {"cufftPlan", Form::cufft_lead},
      {"cufftMake", Form::cufft_lead},
      {"cufftCreate", Form::cufft_lead},
      {"cufftExec", Form::cufft_lead},
      {"cufft error", Form::cufft_lead},
      {"cufft plan", Form::cufft_lead},
  };
  return table;
}

const CudaError& cuda_error(int code) {
  for (const CudaError& error : listed_errors) {
    if (error.code == code) return error;
  }
  throw std::logic_error("CUDA error " + std::to_string(code) + " is not listed");
}

bool names_other_cuda_error(std::string_view line) {
  for (const std::string_view start : {"cudaError", "CUDA_ERROR_"}) {
    for (size_t at = line.find(start); at != std::string_view::npos;
         at = line.find(start, at + 1)) {
      const size_t rest = at + start.size();
      size_t end = rest;
      while (end < line.size() && is_name_part(line[end])) ++end;
      if (end > rest && is_letter(line[rest]) && is_other_error_name(line.substr(at, end - at)))
        return true;
    }
  }
  if (contains(line, cuda_error(2).text)) return false;
  for (const CudaError& error : listed_errors) {
    if (contains(line, error.text)) return true;
  }
  return contains(line, "invalid argument");
}

}  // namespace gpuguard
