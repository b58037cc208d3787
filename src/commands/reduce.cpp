#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <set>

#include "build.hpp"
#include "kernels/exact/host.hpp"
#include "src/base/streams.hpp"
#include "src/base/text.hpp"
#include "src/cluster/agreement.hpp"
#include "src/cluster/exact_sum.hpp"
#include "src/commands/commands.hpp"
#include "src/device/diagnosis.hpp"
#include "src/job/rank_setup.hpp"
#include "src/reduce/numbers.hpp"

namespace gpumuster {
namespace {

/// 8 MiB of each dataset at a time.
constexpr std::uint64_t piece_elements = 1 << 20;

using Datasets = std::vector<hdf5::Numbers>;
/// A piece of each dataset. `new` aligns them to the 16 bytes that the kernels need.
using Pieces = std::vector<std::vector<double>>;
using Adder = std::function<exact::Accumulator(const double* x, const double* y, Index length)>;

Datasets open_datasets(const ReduceOptions& options) {
  Datasets datasets;
  for (const std::string& name : options.datasets) {
    datasets.emplace_back(options.file, name, options.count_unwritten);
  }
  if (const auto x = hdf5::volume(datasets.front().shape()),
      y = hdf5::volume(datasets.back().shape());
      x != y) {
    refuse("'{}' has {} elements and '{}' has {}; a dot product needs equal lengths",
           options.datasets.front(), x, options.datasets.back(), y);
  }
  return datasets;
}

/// A rank's share of the result.
struct Part {
  exact::Accumulator total{};
  /// How many terms it leaves out, because a dataset has a gap there.
  std::int64_t gaps = 0;
};

/// Zeroes both factors, or an infinity beside a gap would give NaN. Counts each term once.
std::int64_t leave_out(std::vector<std::size_t> gaps, Pieces& pieces) {
  std::ranges::sort(gaps);
  gaps.erase(std::ranges::unique(gaps).begin(), gaps.end());
  for (std::vector<double>& piece : pieces) {
    for (const std::size_t gap : gaps) {
      piece[gap] = 0;
    }
  }
  return std::ssize(gaps);
}

/// Reads this rank's pieces in turn, and hands each to `use`. Gives the number of terms left out.
std::int64_t for_each_piece(const Datasets& datasets, const Communicator& world,
                            const std::function<void(const Pieces&)>& use) {
  const hdf5::Numbers& x = datasets.front();
  const hdf5::Numbers& y = datasets.back();
  // Arrays of different shapes pair up in row-major order, which no common box follows.
  const bool same_shape = x.shape() == y.shape();
  const hdf5::Extent& chunk =
      hdf5::volume(x.chunk()) >= hdf5::volume(y.chunk()) ? x.chunk() : y.chunk();
  const hdf5::Tiling tiling = same_shape
                                  ? hdf5::Tiling(x.shape(), chunk, piece_elements)
                                  : hdf5::Tiling({hdf5::volume(x.shape())}, {1}, piece_elements);
  Pieces pieces(datasets.size());
  std::int64_t left_out = 0;
  for (std::uint64_t number = world.rank(); number < tiling.size(); number += world.size()) {
    const hdf5::Box piece = tiling.box(number);
    std::vector<std::size_t> gaps;
    for (std::size_t which = 0; which < datasets.size(); ++which) {
      pieces[which].resize(hdf5::volume(piece.count));
      std::size_t next = 0;
      for (const hdf5::Box& box :
           same_shape ? std::vector{piece}
                      : hdf5::boxes_of_range(datasets[which].shape(), piece.start[0],
                                             piece.start[0] + piece.count[0])) {
        for (const std::size_t gap : datasets[which].read(box, &pieces[which][next])) {
          gaps.push_back(next + gap);
        }
        next += hdf5::volume(box.count);
      }
    }
    left_out += leave_out(std::move(gaps), pieces);
    use(pieces);
  }
  return left_out;
}

Part add_own_part(const Datasets& datasets, const Communicator& world, const Adder& add) {
  exact::Accumulator total{};
  const std::int64_t gaps = for_each_piece(datasets, world, [&](const Pieces& pieces) {
    // A piece is longer than `piece_elements` where one chunk is.
    for (std::size_t first = 0; first < pieces[0].size(); first += piece_elements) {
      const auto length = static_cast<Index>(std::min(piece_elements, pieces[0].size() - first));
      exact::add(total,
                 add(&pieces[0][first], pieces.size() == 2 ? &pieces[1][first] : nullptr, length));
    }
  });
  return {total, gaps};
}

Part add_on_gpu([[maybe_unused]] const Datasets& datasets,
                [[maybe_unused]] const Communicator& world, [[maybe_unused]] Device& gpu) {
  if constexpr (build::has_cuda) {
    const auto x = cuda::make_vector<double>(gpu.stream(), piece_elements);
    const auto y = cuda::make_vector<double>(gpu.stream(), piece_elements);
    const auto kernel = cuda::make_exact_reduction<double>(
        gpu.stream(), datasets.size() == 2 ? Terms::products : Terms::values);
    return add_own_part(datasets, world,
                        [&](const double* left, const double* right, Index length) {
                          x->upload(left, length);
                          if (right != nullptr) {
                            y->upload(right, length);
                          }
                          kernel->enqueue(x->data(), y->data(), length);
                          return std::get<exact::Accumulator>(kernel->wait());
                        });
  } else {
    throw Unsupported("this build has no CUDA");
  }
}

/// Says what the result leaves out or fills in. Refuses one that has no term left.
void account_for_gaps(const Datasets& datasets, std::int64_t gaps, const Communicator& world) {
  std::set<std::string> notes;
  std::set<std::string> marks;
  for (const hdf5::Numbers& dataset : datasets) {
    notes.insert(dataset.note());
    marks.insert(dataset.gap_attributes());
  }
  marks.erase("");
  const auto terms = static_cast<std::int64_t>(hdf5::volume(datasets.front().shape()));
  if (gaps > 0 && gaps == terms) {
    refuse("all {} terms are missing by {}, so there is nothing to add; name a dataset with values",
           terms, fmt::join(marks, "; "));
  }
  if (gaps > 0) {
    notes.insert(fmt::format("{} of {} terms are missing by {}, and are left out", gaps, terms,
                             fmt::join(marks, "; ")));
  }
  for (const std::string& note : notes) {
    if (world.rank() == 0 && !note.empty()) {
      print_to_stderr(fmt::format("note: {}\n", printable(note)));
    }
  }
}

}  // namespace

Exit execute(const ReduceOptions& options, const Invocation& invocation,
             const Communicator& world) {
  Datasets datasets;
  agree_on(world, [&] { datasets = open_datasets(options); });
  Job job(world, options.bind.deadline, std::nullopt);
  RankSetup setup = set_up_rank(job, options.bind, invocation.environment);

  // Reading takes as long as the file is large.
  const std::string phase = "adding";
  job.begin(phase, {}, std::numeric_limits<double>::infinity());
  Part part;
  agree_on(world, [&] {
    try {
      if (options.bind.device == Where::host) {
        part = add_own_part(datasets, world, exact::host_total<double>);
      } else if (setup.gpu) {
        part = add_on_gpu(datasets, world, *invocation.environment.open_gpu(*setup.gpu));
      }
    } catch (const UsageError&) {
      throw;
    } catch (const std::exception&) {
      setup.give_up(current_failure(), phase);
    }
  });
  if (world.max(setup.outcome.ok() ? 0 : 1) != 0) {
    job.introduce(setup.row);
    return job.conclude();
  }
  // HDF5 opens a source only when it reads it, and fills in for one that it then cannot open.
  agree_on(world, [&] { open_datasets(options); });
  account_for_gaps(datasets, world.sum(part.gaps), world);
  const double result = exact::rounded(sum_exactly(world, part.total));
  if (world.rank() == 0) {
    fmt::print("{}\n", result);
  }
  return Exit::ok;
}

}  // namespace gpumuster
