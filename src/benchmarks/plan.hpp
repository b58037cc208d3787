#pragma once

#include <string>
#include <vector>

#include "src/benchmarks/benchmark.hpp"

namespace gpumuster {

bool is_selected(const Benchmark& benchmark, const Selection& selection);

/// The names that a benchmark's cases can have in `column`, such as `&CaseRow::impl`.
std::vector<std::string> names_in(const Benchmark& benchmark, std::string CaseRow::* column);

/// Throws a `UsageError` for a selection that no job could run: unknown names, or an empty match.
void check_selection(const std::vector<Benchmark>& benchmarks, const Selection& selection);

/// The cases that the request asks for. Throws a `UsageError` if one does not fit in memory.
std::vector<Case> make_plan(const std::vector<Benchmark>& benchmarks, const Request& request);

/// The suite's rule, within a share of the deadline.
StoppingRule stopping_rule(Suite suite, double deadline);
/// The case's own, or else that.
StoppingRule stopping_rule(const Case& measured, Suite suite, double deadline);

}  // namespace gpumuster
