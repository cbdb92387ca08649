// The names and texts of the CUDA errors that say something about a test's environment.
#pragma once

#include "diagnose/phrase.hpp"

namespace gpuguard {

struct CudaError {
  int code;
  std::string_view runtime_name, driver_name;
  std::string_view text;    // the part that all releases print
  Form form = Form::error;  // Form::gpu_error for words that other software uses too
};

// Throws for a code that is not listed.
const CudaError& cuda_error(int code);

// What programs print before an error's number.
Phrases error_number_leads();

// Whether the line gives a CUDA error other than "out of memory", by its name or its text.
bool names_other_cuda_error(std::string_view line);

}  // namespace gpuguard
