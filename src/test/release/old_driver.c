/* Stands in for the libcuda.so.1 of a driver for CUDA 12.2. */

int cuInit(void) { return 0; }

int cuDriverGetVersion(int* version) {
  *version = 12020;
  return 0;
}
