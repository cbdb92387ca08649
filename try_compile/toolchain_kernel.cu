// The least that nvcc must compile. The headers under test are added with -include.
__global__ void store(int* out) { *out = 1; }
