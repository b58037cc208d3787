// A single-pass prefix sum whose additions have a fixed order.
//
// In each step a block draws a tile, scans it in shared memory and publishes its total; then it
// stores the tile that it drew two steps before, with the earlier tiles' totals added. That lag
// means that the totals which it needs are nearly always there. It adds them in groups of 32 by
// tile number, whoever published them.
//
// It cannot deadlock, however few blocks are resident: tiles are drawn in order by running blocks
// only, and a block waits only for tiles before the oldest that it holds. So every tile before
// the lowest one that is waited at has been published, or is with a block that is not waiting.
#include "kernels/cuda/collectives.cuh"
#include "kernels/cuda/handles.hpp"
#include "kernels/cuda/kernels.hpp"
#include "kernels/cuda/tile_totals.cuh"

namespace gpumuster::cuda {
namespace {

constexpr int threads = 512;
constexpr int warps = threads / warp_size;
constexpr int stages = 3;
constexpr unsigned no_tile = ~0U;

/// One warp's part of a tile. A lane loads and stores `Rows` packs that are a warp's width apart,
/// and scans `Rows` neighbouring ones, so that the warp needs one round of shuffles for all rows.
template <class T, int Rows>
struct Share {
  static constexpr int tile_packs = threads * Rows;
  static constexpr Index tile_elements = Index{tile_packs} * Pack<T>::size;

  Pack<T>* staged;
  Index first_pack;
  Index length;
  bool inside;

  __device__ Share(Pack<T>* stage, unsigned tile, Index vector_length)
      : staged(stage + offset()),
        first_pack(Index{tile} * tile_packs + offset() + lane_index()),
        length(vector_length),
        inside((Index{tile} + 1) * tile_elements <= vector_length) {}

  __device__ static int offset() { return warp_index() * warp_size * Rows; }

  /// Swizzled, so that neither order has bank conflicts.
  [[nodiscard]] __device__ Pack<T>& at(unsigned pack) const {
    return staged[pack ^ (pack / 8 % 8)];
  }

  __device__ void load(const T* input, Pack<T> (&packs)[Rows]) const {
    if (inside) {
      load_packs<true>(input, length, first_pack, warp_size, packs);
    } else {
      load_packs<false>(input, length, first_pack, warp_size, packs);
    }
  }

  /// Leaves the share scanned in shared memory. The last lane gets its total.
  [[nodiscard]] __device__ T scan(Pack<T> (&packs)[Rows]) const {
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      at(row * warp_size + lane_index()) = packs[row];
    }
    __syncwarp();
    T in_lane = 0;
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      packs[row] = plus(scanned(at(lane_index() * Rows + row)), in_lane);
      in_lane = packs[row].values[Pack<T>::size - 1];
    }
    const T up_to_lane = warp_scan(in_lane);
    const T below = __shfl_up_sync(whole_warp, up_to_lane, 1);
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      at(lane_index() * Rows + row) = plus(packs[row], lane_index() == 0 ? T{0} : below);
    }
    return up_to_lane;
  }

  __device__ void store(T* output, T before_warp) const {
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      const Pack<T> pack = plus(at(row * warp_size + lane_index()), before_warp);
      if (inside) {
        reinterpret_cast<Pack<T>*>(output)[first_pack + row * warp_size] = pack;
      } else {
        store_clipped(output, length, first_pack + row * warp_size, pack);
      }
    }
  }
};

/// The sum of all tiles before a given one, for a block whose tiles only go up. A warp adds each
/// group of 32 totals; the block keeps the sum of the whole groups that it has passed.
class Prefix {
 public:
  __device__ Prefix(TileTotals totals, double (&group_sums)[2][warps])
      : totals_(totals), group_sums_(group_sums) {}

  [[nodiscard]] __device__ TaggedTotal peek(unsigned tile) const {
    return watched() < tile ? totals_.peek(watched()) : TaggedTotal{};
  }

  /// Needs a barrier between it and `before`.
  __device__ void collect(unsigned tile, TaggedTotal seen) {
    for (;; seen = {}) {
      if (group_ + warp_index() <= tile / warp_size) {
        const double sum = warp_sum(watched() < tile ? totals_.await(watched(), seen) : 0.0);
        if (lane_index() == 0) {
          group_sums_[side_][warp_index()] = sum;
        }
      }
      if (tile / warp_size - group_ < warps) {
        return;
      }
      __syncthreads();
      pass_groups(warps);
    }
  }

  __device__ double before(unsigned tile) {
    const unsigned whole_groups = tile / warp_size - group_;
    const double in_own_group = group_sums_[side_][whole_groups];
    pass_groups(whole_groups);
    return passed_ + in_own_group;
  }

 private:
  [[nodiscard]] __device__ unsigned watched() const { return group_ * warp_size + threadIdx.x; }

  __device__ void pass_groups(unsigned count) {
    for (unsigned i = 0; i < count; ++i) {
      passed_ += group_sums_[side_][i];
    }
    group_ += count;
    side_ ^= 1U;
  }

  TileTotals totals_;
  double (&group_sums_)[2][warps];
  double passed_ = 0;
  unsigned group_ = 0;
  unsigned side_ = 0;
};

/// Every block draws one ticket past the last tile, so the counter wraps to zero as the launch
/// ends.
__device__ __forceinline__ unsigned draw(unsigned* tickets, unsigned tiles) {
  const unsigned ticket = atomicInc(tickets, tiles + gridDim.x - 1);
  return ticket < tiles ? ticket : no_tile;
}

template <class T, int Rows>
__global__ void __launch_bounds__(threads, 2)
    scan(const T* input, T* output, Index length, TileTotals totals, unsigned* tickets) {
  using Mine = Share<T, Rows>;
  // NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): it is the block's own.
  extern __shared__ int4 staging[];
  // What is read after a step's barrier has one more copy than is in use, so one barrier will do.
  __shared__ T warp_totals[stages + 1][warps];
  __shared__ double group_sums[2][warps];
  __shared__ unsigned drawn[2];
  const auto share = [&](unsigned step, unsigned tile) {
    return Mine(reinterpret_cast<Pack<T>*>(staging) + step % stages * Mine::tile_packs, tile,
                length);
  };
  const auto total_of_warp = [&](unsigned step) {
    return warp_totals[step % (stages + 1)][lane_index() % warps];
  };

  const auto tiles = static_cast<unsigned>(divide_up(length, Mine::tile_elements));
  Prefix prefix(totals, group_sums);
  unsigned newest = 0;
  unsigned middle = no_tile;
  unsigned oldest = no_tile;
  if (tiles > 1) {
    if (threadIdx.x == 0) {
      drawn[1] = draw(tickets, tiles);
    }
    __syncthreads();
    newest = drawn[1];
  }

  for (unsigned step = 0; (newest & middle & oldest) != no_tile; ++step) {
    unsigned next = no_tile;
    Pack<T> packs[Rows] = {};
    if (newest != no_tile) {
      next = threadIdx.x == 0 && tiles > 1 ? draw(tickets, tiles) : no_tile;
      share(step, newest).load(input, packs);
    }
    const TaggedTotal seen = oldest != no_tile ? prefix.peek(oldest) : TaggedTotal{};
    if (newest != no_tile) {
      const T total = share(step, newest).scan(packs);
      if (lane_index() == warp_size - 1) {
        warp_totals[step % (stages + 1)][warp_index()] = total;
      }
    }
    if (oldest != no_tile) {
      prefix.collect(oldest, seen);
    }
    if (threadIdx.x == 0) {
      drawn[step % 2] = next;
    }
    __syncthreads();

    if (newest != no_tile && warp_index() == warps - 1) {
      const double total = warp_sum<warps, double>(total_of_warp(step));
      if (lane_index() == 0) {
        totals.publish(newest, total);
      }
    }
    if (oldest != no_tile) {
      const unsigned loaded_in = step - (stages - 1);
      const T in_tile =
          warp_sum<warps>(lane_index() % warps < warp_index() ? total_of_warp(loaded_in) : T{0});
      share(loaded_in, oldest).store(output, static_cast<T>(prefix.before(oldest) + in_tile));
    }
    oldest = middle;
    middle = newest;
    newest = drawn[step % 2];
  }
}

template <class T, int Rows>
class OrderedScan final : public Scan<T> {
 public:
  static constexpr int staging_bytes = stages * Share<T, Rows>::tile_packs * sizeof(Pack<T>);

  OrderedScan(cudaStream_t stream, Index length, std::optional<int> blocks)
      : stream_(stream),
        length_(length),
        slots_(allocate_zeroed<TaggedTotal>(length / tile + 1, stream)),
        tickets_(allocate_zeroed<unsigned>(1, stream)) {
    check(cudaFuncSetAttribute(scan<T, Rows>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               staging_bytes),
          "cudaFuncSetAttribute");
    blocks_ = blocks_for(length, tile,
                         blocks.value_or(resident_blocks(scan<T, Rows>, threads, staging_bytes)));
  }

  void enqueue(const T* input, T* output) override {
    launch_ = launch_ % 0xFFFFFFFFU + 1;
    scan<T, Rows><<<blocks_, threads, staging_bytes, stream_>>>(
        input, output, length_, TileTotals{slots_.get(), launch_}, tickets_.get());
    check_launch("scan");
  }

 private:
  static constexpr Index tile = Share<T, Rows>::tile_elements;

  cudaStream_t stream_;
  Index length_;
  DeviceMemory<TaggedTotal> slots_;
  DeviceMemory<unsigned> tickets_;
  int blocks_ = 0;
  std::uint32_t launch_ = 0;
};

}  // namespace

template <class T>
std::unique_ptr<Scan<T>> make_scan(StreamHandle stream, Index length, ScanResources resources) {
  // One block's loads overlap another's stores, so take the large tile only where two fit.
  constexpr std::size_t other_shared_bytes = 2048;
  const std::size_t shared_bytes = resources.shared_bytes.value_or(
      device_attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor));
  if (shared_bytes >= 2 * (OrderedScan<T, 4>::staging_bytes + other_shared_bytes)) {
    return std::make_unique<OrderedScan<T, 4>>(stream, length, resources.blocks);
  }
  return std::make_unique<OrderedScan<T, 2>>(stream, length, resources.blocks);
}

template std::unique_ptr<Scan<float>> make_scan(StreamHandle, Index, ScanResources);
template std::unique_ptr<Scan<double>> make_scan(StreamHandle, Index, ScanResources);

}  // namespace gpumuster::cuda
