// What Hopper added for moving data: bulk copies by the tensor memory accelerator, and clusters of
// blocks that reach into each other's shared memory. This file is always built for 9.0 and later.
#include <cuda.h>

#include "kernels/cuda/sm/bench.cuh"

namespace gpumuster::cuda {
namespace {

constexpr int slab_bytes = 4 * slab_words;

/// Barriers lie in the third shared slab. Each completes one phase in a round.
__device__ __forceinline__ std::uint32_t barrier_address(unsigned number) {
  return shared_address(shared_slab(2) + number);
}

__device__ __forceinline__ void set_barrier_up(unsigned number, unsigned arrivals) {
  if (threadIdx.x == 0) {
    EXECUTE(
        "mbarrier.init.shared.b64 [%0], %1; fence.mbarrier_init.release.cluster; "
        "fence.proxy.async;",
        "r"(barrier_address(number)), "r"(arrivals));
  }
}

__device__ __forceinline__ void expect(std::uint32_t barrier, int bytes) {
  EXECUTE("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(barrier), "r"(bytes));
}

__device__ __forceinline__ void wait_for(Bench& bench, std::uint32_t barrier, int round) {
  const std::uint32_t phase = static_cast<std::uint32_t>(round) % 2;
  bench.fold(phase);
  EXECUTE(
      "{ .reg .pred done; again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 done, [%0], "
      "%1;"
      " @!done bra again; }",
      "r"(barrier), "r"(phase));
}

__device__ __forceinline__ void finish_bulk_stores() {
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; fence.proxy.async;" ::
                   : "memory");
}

__device__ __forceinline__ void bulk_round(Bench& bench, int round, const CUtensorMap* map) {
  const std::uint32_t first = shared_address(shared_slab(0));
  const std::uint32_t second = shared_address(shared_slab(1));
  const uint4* source = bench.next_operands(Format::integer, Range::moderate);
  const uint4* plain = bench.in_slab(round + 1, 0);
  const int row = Bench::slab_number(round) * (slab_words / row_words);
  // Every warp has its turn, since each quarter of a multiprocessor issues its own copies.
  const unsigned copier = static_cast<unsigned>(round) % 32 * warp_size;
  bench.fold(copier);
  const bool copies = threadIdx.x == copier;
  if (copies) {
    expect(barrier_address(0), slab_bytes);
    EXECUTE(
        "cp.async.bulk.prefetch.L2.global [%1], %2;"
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];",
        "r"(first), "l"(__cvta_generic_to_global(source)), "n"(slab_bytes),
        "r"(barrier_address(0)));
  }
  wait_for(bench, barrier_address(0), round);
  bench.fold(shared_slab(0)[threadIdx.x]);
  if (copies) {
    // One slab is written through the tensor map and one plainly, and each is then added to.
    EXECUTE(
        "prefetch.tensormap [%1];"
        "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%1, {%2, %3}], [%0];"
        "cp.async.bulk.global.shared::cta.bulk_group [%4], [%0], %5;",
        "r"(first), "l"(map), "r"(0), "r"(row), "l"(__cvta_generic_to_global(plain)),
        "n"(slab_bytes));
    finish_bulk_stores();
    EXECUTE(
        "cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group [%1, {%2, %3}], [%0];"
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%4], [%0], %5;",
        "r"(first), "l"(map), "r"(0), "r"(row), "l"(__cvta_generic_to_global(plain)),
        "n"(slab_bytes));
    finish_bulk_stores();
    expect(barrier_address(1), slab_bytes);
    EXECUTE(
        "cp.async.bulk.prefetch.tensor.2d.L2.global [%1, {%2, %3}];"
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3}], [%4];",
        "r"(second), "l"(map), "r"(0), "r"(row), "r"(barrier_address(1)));
  }
  wait_for(bench, barrier_address(1), round);
  bench.fold(shared_slab(1)[threadIdx.x]);
  bench.fold(__ldcg(plain + threadIdx.x));

  // A thread's own copy, which arrives at a barrier too.
  __syncthreads();
  EXECUTE(
      "cp.async.cg.shared.global [%0], [%1], 16; cp.async.mbarrier.arrive.noinc.shared.b64 [%2];",
      "r"(shared_address(shared_slab(1) + opposite_thread())),
      "l"(__cvta_generic_to_global(source + threadIdx.x)), "r"(barrier_address(2)));
  wait_for(bench, barrier_address(2), round);
  bench.fold(shared_slab(1)[threadIdx.x]);
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
}

__global__ void __launch_bounds__(units::threads, 1)
    bulk_copies(units::Task task, int /*shared_words*/, units::Report* reports, TaskMemory memory,
                const __grid_constant__ CUtensorMap map) {
  // With these, libraries let one kernel start before another has ended. Here nothing waits.
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
  set_barrier_up(0, 1);
  set_barrier_up(1, 1);
  set_barrier_up(2, units::threads);
  __syncthreads();
  run_rounds(task, reports, memory,
             [&](Bench& bench, int round) { bulk_round(bench, round, &map); });
}

__device__ __forceinline__ void meet_partner() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

/// The same place in the shared memory of the cluster's other block.
__device__ __forceinline__ std::uint32_t at_partner(std::uint32_t address) {
  std::uint32_t mapped = 0;
  asm("mapa.shared::cluster.u32 %0, %1, %2;"
      : "=r"(mapped)
      : "r"(address), "r"(1 - blockIdx.x % 2));
  return mapped;
}

__device__ __forceinline__ void cluster_round(Bench& bench, [[maybe_unused]] int round) {
  const uint4 in = bench.draw<Format::integer>(Range::moderate);
  const std::uint32_t there = at_partner(shared_address(shared_slab(0) + opposite_thread()));
  EXECUTE("st.shared::cluster.v4.b32 [%0], {%1, %2, %3, %4};", "r"(there), "r"(in.x), "r"(in.y),
          "r"(in.z), "r"(in.w));
  FOLD_32("atom.shared::cluster.add.u32 %0, [%1], %2;", "r"(there), "r"(in.w));
  FOLD_32("ld.volatile.shared::cluster.b32 %0, [%1 + 4];", "r"(there));
#if 100 * __CUDACC_VER_MAJOR__ + __CUDACC_VER_MINOR__ >= 1201
  if (threadIdx.x == 0) {
    expect(barrier_address(0), 8 * units::threads);
  }
  meet_partner();
  EXECUTE(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0 + 8], %1, [%2];"
      "red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u32"
      " [%0 + 12], %1, [%2];",
      "r"(there), "r"(in.x), "r"(at_partner(barrier_address(0))));
  wait_for(bench, barrier_address(0), round);
#else
  meet_partner();
#endif
  bench.fold(shared_slab(0)[threadIdx.x]);
  meet_partner();
}

/// Multiprocessors come in twos, so clusters of two reach them all.
__global__ void __launch_bounds__(units::threads, 1) __cluster_dims__(2, 1, 1)
    cluster_accesses(units::Task task, int /*shared_words*/, units::Report* reports,
                     TaskMemory memory) {
  set_barrier_up(0, 1);
  meet_partner();
  run_rounds(task, reports, memory, [](Bench& bench, int round) { cluster_round(bench, round); });
}

}  // namespace

std::vector<UnitKernel> bulk_kernels() {
  return {{units::Unit::bulk_copies, reinterpret_cast<const void*>(bulk_copies), 90},
          {units::Unit::cluster_accesses, reinterpret_cast<const void*>(cluster_accesses), 90}};
}

}  // namespace gpumuster::cuda
