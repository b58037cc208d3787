// Kernels that look right or fast, and are not.
#include <algorithm>
#include <numeric>
#include <set>
#include <string>

#include "kernels/cuda/pictures.hpp"
#include "kernels/reference.hpp"
#include "src/audit/mistakes/kernels.hpp"
#include "src/audit/mistakes/tasks.hpp"

namespace gpumuster::mistakes {

Figures racy_reduction() {
  constexpr int runs = 10000;
  const auto scratch = cuda::allocate<double>(ones_scratch);
  const auto answers_on_gpu = cuda::allocate<double>(runs);
  Figures figures;
  for (const auto& [name, method] : {std::pair{"in place with __syncthreads", Summing::syncthreads},
                                     {"in place with __threadfence", Summing::threadfence},
                                     {"with a launch for each step", Summing::launches},
                                     {"with a grid barrier", Summing::grid_barrier}}) {
    for (int run = 0; run < runs; ++run) {
      enqueue_sum_of_ones(method, scratch.get(), answers_on_gpu.get() + run);
    }
    std::vector<double> answers(runs);
    cuda::copy(answers.data(), answers_on_gpu.get(), runs, nullptr);
    const auto right = static_cast<double>(std::ranges::count(answers, ones));
    figures.push_back(
        {"runs of " + std::to_string(runs) + " that gave " + std::to_string(ones) + ", " + name,
         {right},
         "count"});
    figures.push_back({std::string("wrong runs, ") + name, {runs - right}, "count"});
    figures.push_back({std::string("different answers, ") + name,
                       {static_cast<double>(std::set(answers.begin(), answers.end()).size())},
                       "count"});
  }
  return figures;
}

Figures divergent_constant() {
  constexpr int side = 2048;
  Figures figures;
  double wrong_pixels = 0;
  for (const auto& [name, memory] : {std::pair{"constant", cuda::SphereMemory::constant},
                                     {"global", cuda::SphereMemory::global}}) {
    const auto picture = cuda::make_ray_tracer(nullptr, side, memory);
    figures.push_back({.label = std::string("ray tracer from ") + name + " memory",
                       .samples = by_events([&picture] { picture->enqueue(); }),
                       .pixels = Index{side} * side});
    wrong_pixels += static_cast<double>(picture->count_wrong_pixels());
  }
  figures.push_back(
      {"pixels in which either differs from the host's picture", {wrong_pixels}, "count"});

  const auto out = cuda::allocate_zeroed<float>(lookup_threads, nullptr);
  const auto table = cuda::allocate_zeroed<float>(table_size, nullptr);
  const auto lookups = [&](const float* global_table, bool spread) {
    return by_events([&] { enqueue_lookups(global_table, spread, out.get()); });
  };
  const auto branch = [&](bool splits) {
    return by_events([&] { enqueue_branch(splits, out.get()); });
  };
  figures.insert(
      figures.end(),
      {{"lookups in constant memory, an address for each thread", lookups(nullptr, true)},
       {"lookups in constant memory, one address for all", lookups(nullptr, false)},
       {"lookups in global memory, an address for each thread", lookups(table.get(), true)},
       {"a branch that splits every warp", branch(true)},
       {"the same branch between whole warps", branch(false)}});
  return figures;
}

Figures textbook_dot() {
  constexpr Index length = Index{1} << 26;
  constexpr Index bytes = 2 * length * sizeof(float);
  constexpr Input second{Values::uniform, 1};
  const auto x = cuda::make_vector<float>(nullptr, length);
  const auto y = cuda::make_vector<float>(nullptr, length);
  x->fill({});
  y->fill({second});

  Figures figures;
  double answer = 0;
  const auto show = [&](const std::string& name, const Work& work) {
    figures.push_back({.label = name, .samples = until_return(work), .bytes = bytes});
    figures.push_back({"answer of the " + name, {answer}, "value"});
  };
  for (const int blocks : {32, 1024}) {
    const auto partials = cuda::allocate<float>(blocks);
    std::vector<float> on_host(blocks);
    show("textbook kernel, " + std::to_string(blocks) + " blocks", [&] {
      enqueue_textbook_dot(x->data(), y->data(), static_cast<int>(length), blocks, partials.get());
      cuda::copy(on_host.data(), partials.get(), blocks, nullptr);
      answer = std::accumulate(on_host.begin(), on_host.end(), 0.0F);
    });
  }
  const auto tuned = cuda::make_reduction<float>(nullptr, Terms::products);
  show("tuned kernel", [&] {
    tuned->enqueue(x->data(), y->data(), length);
    answer = rounded(tuned->wait());
  });
  figures.push_back(
      {"exact answer", {exact::rounded(reference_total<float>({}, second, length))}, "value"});
  return figures;
}

}  // namespace gpumuster::mistakes
