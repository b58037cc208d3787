#include <fmt/ranges.h>

#include "build.hpp"
#include "src/base/text.hpp"
#include "src/benchmarks/plan.hpp"
#include "src/commands/commands.hpp"
#include "src/job/provenance.hpp"

namespace gpumuster {

Exit execute(const ListOptions& /*options*/, const Invocation& invocation) {
  std::vector<std::vector<std::string>> lines{{"benchmark", "device", "impl", "dtype", "measures"}};
  for (const Benchmark& benchmark : invocation.environment.benchmarks) {
    const auto names = [&](auto column) {
      return fmt::format("{}", fmt::join(names_in(benchmark, column), ","));
    };
    lines.push_back({benchmark.name, benchmark.needs_gpu ? "gpu" : "gpu,cpu", names(&CaseRow::impl),
                     names(&CaseRow::dtype), benchmark.summary});
  }
  fmt::print("{}\nThis build: gpumuster {} ({}){}{}\n", table_text(lines, "lllll"), build::version,
             build::commit(), build::has_cuda ? "" : ", without CUDA",
             build::has_kokkos ? "" : ", without Kokkos");
  for (const auto& [name, version] : library_versions()) {
    fmt::print("  {:<20}{}\n", name, version);
  }
  return Exit::ok;
}

}  // namespace gpumuster
