// Stands in for the libcuda of driver R470, as far as a newer CUDA runtime gets with it.

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int cuDriverGetVersion(int* version) {
  *version = 11040;
  return 0;
}
