// The GPU images in a file, read from the headers that nvcc writes, which are never compressed.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gpu/images.hpp"

namespace gpuguard {

// The images of one translation unit or device link. The driver picks one from each.
struct Container {
  std::string member;  // of an archive
  std::vector<Image> images;
  std::vector<int> link_inputs;  // architectures of LTO IR, which is not launchable
  bool relocatable = false;      // input to a device link
  bool has_kernels = true;       // false for the empty one that linking with nvcc adds
};

// Takes an executable, a shared library, an object, an archive or a .fatbin file. Throws an Error
// for anything else, and for a truncated or absurd file.
std::vector<Container> read_containers(std::string_view bytes);

struct Coverage {
  int fitting = 0;
  int no_image = 0;
  int ptx_too_new = 0;

  bool none_fits() const { return fitting == 0 && no_image + ptx_too_new > 0; }
};

// How many of the containers that hold kernels a GPU can load.
Coverage coverage(const std::vector<Container>& containers, int architecture, int driver);

struct GpuCode {
  std::string file;
  std::vector<Container> containers;
};

}  // namespace gpuguard
