// A loop of calls into NVIDIA's libraries, with no ranges. The test compiles it, since it needs
// them.
#include <cublas_v2.h>
#include <cufft.h>
#include <curand.h>
#include <cusolverDn.h>
#include <cusparse.h>

#include <numeric>

#include "../cases/case.cuh"

constexpr int kTurns = 6, kLength = 1 << 20, kSide = 64;

template <class T>
T* upload(const std::vector<T>& host) {
  auto* device = reinterpret_cast<T*>(device_bytes(host.size() * sizeof(T)));
  CHECK(cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyDefault));
  return device;
}

int main() {
  std::vector<int> counting(kLength + 1);
  std::iota(counting.begin(), counting.end(), 0);
  const std::vector<double> ones(2 * kLength, 1);
  double *x = upload(ones), *y = upload(ones), *work = upload(ones), one = 1, dot;
  int *indices = upload(counting), *pivots = upload(counting);

  cublasHandle_t blas;
  cusparseHandle_t sparse;
  cusolverDnHandle_t solver;
  curandGenerator_t random;
  cufftHandle fft;
  CHECK(cublasCreate(&blas));
  CHECK(cusparseCreate(&sparse));
  CHECK(cusolverDnCreate(&solver));
  CHECK(curandCreateGenerator(&random, CURAND_RNG_PSEUDO_PHILOX4_32_10));
  CHECK(cufftPlan1d(&fft, kLength, CUFFT_Z2Z, 1));
  cusparseSpMatDescr_t matrix;
  cusparseDnVecDescr_t in, out;
  CHECK(cusparseCreateCsr(&matrix, kLength, kLength, kLength, indices, indices, upload(ones),
                          CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                          CUDA_R_64F));
  CHECK(cusparseCreateDnVec(&in, kLength, x, CUDA_R_64F));
  CHECK(cusparseCreateDnVec(&out, kLength, y, CUDA_R_64F));
  auto* signal = reinterpret_cast<cufftDoubleComplex*>(y);

  for (int turn = 0; turn < kTurns; ++turn) {
    CHECK(curandGenerateUniformDouble(random, x, kLength));
    CHECK(cusparseSpMV(sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, in, &one, out,
                       CUDA_R_64F, CUSPARSE_SPMV_ALG_DEFAULT, work));
    CHECK(cublasDdot(blas, kLength, x, 1, y, 1, &dot));
    CHECK(cufftExecZ2Z(fft, signal, signal, CUFFT_FORWARD));
    CHECK(cusolverDnDgetrf(solver, kSide, kSide, x, kSide, work, pivots, pivots + kSide));
  }
  for (int turn = 0; turn < kTurns; ++turn) CHECK(cublasDdot(blas, kLength, x, 1, x, 1, &dot));
  CHECK(cudaDeviceSynchronize());
}
