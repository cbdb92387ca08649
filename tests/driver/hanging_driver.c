// Both NVML and the driver, for one GPU with 1000 of 2^20 MiB free. The call that HANG_IN names
// never returns. Each call is logged to the file CALLS, and NUMA_NODE makes the GPU that node.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void* idle(void* unused) {
  for (;;) pause();
  return unused;
}

static int enter(const char* name) {
  FILE* calls = fopen(getenv("CALLS"), "a");
  fprintf(calls, "%s\n", name);
  fclose(calls);
  if (strcmp(name, getenv("HANG_IN")) == 0) idle(NULL);
  return 0;
}

int cuInit(unsigned flags) { return enter(__func__); }

int nvmlInit_v2(void) {
  pthread_t thread;  // as the real one does
  pthread_create(&thread, NULL, idle, NULL);
  return enter(__func__);
}

int nvmlDeviceGetHandleByUUID(const char* uuid, void** device) {
  *device = device;
  return enter(__func__);
}

int nvmlDeviceGetMemoryInfo(void* device, unsigned long long* memory) {
  memory[0] = 1ULL << 40;
  memory[1] = 1000ULL << 20;
  return enter(__func__);
}

int nvmlDeviceGetNumaNodeId(void* device, unsigned* node) {
  if (!getenv("NUMA_NODE")) return 3;
  *node = atoi(getenv("NUMA_NODE"));
  return enter(__func__);
}

int nvmlDeviceGetComputeRunningProcesses_v2(void* device, unsigned* count, void* processes) {
  *count = 1;
  return enter(__func__);
}

int nvmlDeviceGetUtilizationRates(void* device, unsigned* rates) {
  rates[0] = 40;
  return enter(__func__);
}
