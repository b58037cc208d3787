// Takes the place of cuBLAS, which fake GPUs never call. Loading the real one is four fifths of a
// process's start, and the tests start thousands. If a function is missing here, the real library
// is linked after all, and the tests are only slower.
#include <cstdlib>

#define NEVER_CALLED(name) \
  [[noreturn]] void name() { std::abort(); }

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

/// Every results file states the version.
int cublasGetProperty(int /*part*/, int* number) {
  *number = 0;
  return 0;
}

NEVER_CALLED(cublasCreate_v2)
NEVER_CALLED(cublasDdot_v2)
NEVER_CALLED(cublasDdot_v2_64)
NEVER_CALLED(cublasDestroy_v2)
NEVER_CALLED(cublasGemmEx)
NEVER_CALLED(cublasGetStatusName)
NEVER_CALLED(cublasGetStatusString)
NEVER_CALLED(cublasLtCreate)
NEVER_CALLED(cublasLtDestroy)
NEVER_CALLED(cublasLtMatmul)
NEVER_CALLED(cublasLtMatmulAlgoGetHeuristic)
NEVER_CALLED(cublasLtMatmulDescCreate)
NEVER_CALLED(cublasLtMatmulDescDestroy)
NEVER_CALLED(cublasLtMatmulDescSetAttribute)
NEVER_CALLED(cublasLtMatmulPreferenceCreate)
NEVER_CALLED(cublasLtMatmulPreferenceDestroy)
NEVER_CALLED(cublasLtMatmulPreferenceSetAttribute)
NEVER_CALLED(cublasLtMatrixLayoutCreate)
NEVER_CALLED(cublasLtMatrixLayoutDestroy)
NEVER_CALLED(cublasSdot_v2)
NEVER_CALLED(cublasSdot_v2_64)
NEVER_CALLED(cublasSetPointerMode_v2)
NEVER_CALLED(cublasSetStream_v2)
}
// NOLINTEND(readability-identifier-naming)
