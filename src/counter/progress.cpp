// Calls that ask for no memory by themselves. Their success shows that a test is getting on, and
// their errors say why it failed. Queries are left out: a program that hangs often polls.
#include "counter/pools.hpp"

namespace gpuguard::counter {
namespace {

int note_and_recount(int status) {
  recount_pools();
  return note(status);
}

// Another process or an array may keep the memory after this one has released it.
int note_lending(int status) {
  if (status == success) note_inexact();
  return note(status);
}

}  // namespace

// Each takes at most twelve integers or pointers, and the 64-bit ABIs let a function be given more
// than it takes. So one signature forwards them all.
#define LISTEN(symbol, version, listener)                                                     \
  WRAP(symbol, version, Handle a, Handle b, Handle c, Handle d, Handle e, Handle f, Handle g, \
       Handle h, Handle i, Handle j, Handle k, Handle l) {                                    \
    return listener(DRIVER(symbol)(a, b, c, d, e, f, g, h, i, j, k, l));                      \
  }
// A call on a stream has a twin for programs that give each thread its own default stream.
#define LISTEN_TO_TWINS(symbol, suffix, listener) \
  LISTEN(symbol, 12000, listener) LISTEN(symbol##suffix, 12000, listener)

LISTEN(cuModuleLoad, 12000, note)
LISTEN(cuModuleLoadData, 12000, note)
LISTEN(cuModuleLoadDataEx, 12000, note)
LISTEN(cuModuleLoadFatBinary, 12000, note)
LISTEN(cuModuleGetFunction, 12000, note)
LISTEN(cuLibraryLoadData, 12000, note)
LISTEN(cuLibraryLoadFromFile, 12000, note)
LISTEN(cuLibraryGetKernel, 12000, note)
LISTEN(cuLibraryGetModule, 12000, note)
LISTEN(cuKernelGetFunction, 12000, note)
LISTEN(cuStreamCreate, 12000, note)
LISTEN(cuStreamCreateWithPriority, 12000, note)

// Managed memory is not counted: the driver never refuses it for lack of room on the card, moves
// it out when others need the room, and NVML puts none of it down to the process.
LISTEN(cuMemAllocManaged, 12000, note)

LISTEN_TO_TWINS(cuLaunchKernel, _ptsz, note)
LISTEN_TO_TWINS(cuLaunchKernelEx, _ptsz, note)
LISTEN_TO_TWINS(cuLaunchCooperativeKernel, _ptsz, note)

LISTEN_TO_TWINS(cuMemcpy, _ptds, note)
LISTEN_TO_TWINS(cuMemcpyHtoD_v2, _ptds, note)
LISTEN_TO_TWINS(cuMemcpyDtoH_v2, _ptds, note)
LISTEN_TO_TWINS(cuMemcpyDtoD_v2, _ptds, note)
LISTEN_TO_TWINS(cuMemcpyPeer, _ptds, note)
LISTEN_TO_TWINS(cuMemcpy2D_v2, _ptds, note)
LISTEN_TO_TWINS(cuMemcpy2DUnaligned_v2, _ptds, note)
LISTEN_TO_TWINS(cuMemcpy3D_v2, _ptds, note)
LISTEN_TO_TWINS(cuMemsetD8_v2, _ptds, note)
LISTEN_TO_TWINS(cuMemsetD32_v2, _ptds, note)
LISTEN_TO_TWINS(cuMemcpyAsync, _ptsz, note)
LISTEN_TO_TWINS(cuMemcpyHtoDAsync_v2, _ptsz, note)
LISTEN_TO_TWINS(cuMemcpyDtoHAsync_v2, _ptsz, note)
LISTEN_TO_TWINS(cuMemcpyDtoDAsync_v2, _ptsz, note)
LISTEN_TO_TWINS(cuMemcpyPeerAsync, _ptsz, note)
LISTEN_TO_TWINS(cuMemcpy2DAsync_v2, _ptsz, note)
LISTEN_TO_TWINS(cuMemcpy3DAsync_v2, _ptsz, note)
LISTEN_TO_TWINS(cuMemsetD8Async, _ptsz, note)
LISTEN_TO_TWINS(cuMemsetD32Async, _ptsz, note)

// A pool gives back its idle memory when the program waits for the device, or tells it to.
LISTEN(cuCtxSynchronize, 12000, note_and_recount)
LISTEN(cuCtxSynchronize_v2, 13000, note_and_recount)
LISTEN(cuEventSynchronize, 12000, note_and_recount)
LISTEN_TO_TWINS(cuStreamSynchronize, _ptsz, note_and_recount)
LISTEN(cuMemPoolTrimTo, 12000, note_and_recount)
LISTEN(cuDeviceGraphMemTrim, 12000, note_and_recount)

LISTEN(cuMemExportToShareableHandle, 12000, note_lending)
LISTEN_TO_TWINS(cuMemMapArrayAsync, _ptsz, note_lending)

}  // namespace gpuguard::counter
