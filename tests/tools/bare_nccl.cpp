// The peer of the nccl benchmark: NCCL's allreduce back to back, on a blocking communicator, with
// one wait at the end, no checks and no harness. Start a rank for each GPU; its arguments are
// numbers of floats.
#include <fmt/core.h>
#include <mpi.h>
#include <nccl.h>

#include <cstddef>
#include <string>
#include <vector>

#include "kernels/cuda/handles.hpp"
#include "kernels/cuda/payload.hpp"
#include "src/base/clock.hpp"
#include "src/base/statistics.hpp"
#include "src/nccl/nccl_abi.hpp"

namespace gpumuster {
namespace {

static_assert(nccl::success == ncclSuccess && nccl::in_progress == ncclInProgress);
static_assert(nccl::add == ncclSum && static_cast<int>(nccl::Type::int64) == ncclInt64);
static_assert(static_cast<int>(nccl::Type::float32) == ncclFloat32 &&
              static_cast<int>(nccl::Type::float64) == ncclFloat64);
static_assert(sizeof(nccl::UniqueId) == sizeof(ncclUniqueId));
static_assert(nccl::oldest_version == NCCL_VERSION(2, 14, 0));
static_assert(offsetof(nccl::Config, blocking) == offsetof(ncclConfig_t, blocking));
static_assert(nccl::Config().magic == ncclConfig_t NCCL_CONFIG_INITIALIZER.magic);

void check(int code, const char* call) {
  if (code != 0) {
    throw std::runtime_error(fmt::format("{}: error {}", call, code));
  }
}

void measure(const std::vector<std::string>& lengths) {
  int rank = 0;
  int ranks = 0;
  int gpus = 0;
  check(MPI_Comm_rank(MPI_COMM_WORLD, &rank), "MPI_Comm_rank");
  check(MPI_Comm_size(MPI_COMM_WORLD, &ranks), "MPI_Comm_size");
  check(cudaGetDeviceCount(&gpus), "cudaGetDeviceCount");
  check(cudaSetDevice(rank % gpus), "cudaSetDevice");
  ncclUniqueId id{};
  check(rank == 0 ? ncclGetUniqueId(&id) : 0, "ncclGetUniqueId");
  check(MPI_Bcast(&id, sizeof(id), MPI_BYTE, 0, MPI_COMM_WORLD), "MPI_Bcast");
  ncclComm_t team = nullptr;
  check(ncclCommInitRank(&team, ranks, id, rank), "ncclCommInitRank");
  const cuda::Stream stream = cuda::make_stream();

  for (const std::string& text : lengths) {
    const Index length = std::stoll(text);
    const auto sent = cuda::allocate<Word>(length);
    const auto received = cuda::allocate<Word>(length);
    cuda::enqueue_fill(stream.get(), sent.get(), length, {.sender = rank, .addends = ranks});
    const auto loop = [&](int calls) {
      check(MPI_Barrier(MPI_COMM_WORLD), "MPI_Barrier");
      return seconds_of([&] {
               for (int call = 0; call < calls; ++call) {
                 check(ncclAllReduce(sent.get(), received.get(), length, ncclFloat32, ncclSum, team,
                                     stream.get()),
                       "ncclAllReduce");
               }
               cuda::synchronize(stream.get());
             }) /
             calls;
    };
    loop(1);
    // Twenty calls, as in nccl-tests, unless they would take over half a second.
    int calls = std::clamp(static_cast<int>(0.5 / loop(1)), 2, 20);
    check(MPI_Bcast(&calls, 1, MPI_INT, 0, MPI_COMM_WORLD), "MPI_Bcast");
    const double seconds = median(std::vector{loop(calls), loop(calls), loop(calls)});
    if (rank == 0) {
      fmt::print("allreduce of {} floats: {:.6g} s, bus {:.3f} GB/s\n", length, seconds,
                 8e-9 * static_cast<double>(length) * (ranks - 1) / ranks / seconds);
    }
  }
  check(ncclCommDestroy(team), "ncclCommDestroy");
}

}  // namespace
}  // namespace gpumuster

int main(int count, char** arguments) try {
  gpumuster::check(MPI_Init(nullptr, nullptr), "MPI_Init");
  gpumuster::measure({arguments + 1, arguments + count});
  return MPI_Finalize();
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
  return 1;
}
