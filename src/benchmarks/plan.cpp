#include "src/benchmarks/plan.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "build.hpp"
#include "src/base/errors.hpp"
#include "src/base/text.hpp"
#include "src/record/record.hpp"

namespace gpumuster {
namespace {

using Names = std::vector<std::string>;

bool contains(const Names& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

void add_once(Names& names, const std::string& name) {
  if (!name.empty() && !contains(names, name)) {
    names.push_back(name);
  }
}

void check_known(const char* flag, const Names& given, const Names& known) {
  for (const std::string& name : given) {
    if (!contains(known, name)) {
      refuse("{}: '{}' is not one of this build's: {}", flag, name, fmt::join(known, ", "));
    }
  }
}

void check_used(const char* flag, const Names& given, const std::vector<Case>& plan,
                std::string CaseRow::* column) {
  for (const std::string& name : given) {
    if (std::ranges::none_of(plan,
                             [&](const Case& planned) { return planned.row.*column == name; })) {
      refuse(
          "{} {} matches nothing together with the other options; `gpumuster list` shows what each "
          "benchmark has and needs",
          flag, name);
    }
  }
}

void check_fits(const Case& planned, const Request& request) {
  const double room = request.memory(planned.row.where);
  if (planned.memory_bytes > room) {
    const double fitting = static_cast<double>(planned.row.elements) * room / planned.memory_bytes;
    refuse(
        "{} needs {} of {} memory on each rank, and {} is free; --elements {} or fewer would fit",
        title_of(planned.row), bytes_text(planned.memory_bytes),
        planned.row.where == Where::gpu ? "GPU" : "host", bytes_text(room),
        static_cast<Index>(0.99 * fitting));
  }
}

}  // namespace

bool is_selected(const Benchmark& benchmark, const Selection& selection) {
  if (benchmark.needs_gpu && selection.device == Where::host) {
    return false;
  }
  return selection.benchmarks.empty() ? benchmark.from_suite <= selection.suite
                                      : contains(selection.benchmarks, benchmark.name);
}

Names names_in(const Benchmark& benchmark, std::string CaseRow::* column) {
  Request everything;
  everything.suite = Suite::full;
  everything.models = {{"", 0x1p60}};
  Names names;
  for (const Where device : {build::has_cuda ? Where::gpu : Where::host, Where::host}) {
    everything.device = device;
    for (const Case& listed : benchmark.cases(everything)) {
      add_once(names, listed.row.*column);
    }
  }
  return names;
}

void check_selection(const std::vector<Benchmark>& benchmarks, const Selection& selection) {
  Names names;
  Names sized;
  Names driving;
  Names impls;
  Names dtypes;
  for (const Benchmark& benchmark : benchmarks) {
    names.push_back(benchmark.name);
    add_once(sized, benchmark.takes_elements ? benchmark.name : "");
    add_once(driving, benchmark.takes_adapters ? benchmark.name : "");
    std::ranges::for_each(names_in(benchmark, &CaseRow::impl),
                          [&](const auto& name) { add_once(impls, name); });
    std::ranges::for_each(names_in(benchmark, &CaseRow::dtype),
                          [&](const auto& name) { add_once(dtypes, name); });
  }
  check_known("--only", selection.benchmarks, names);
  check_known("--impl", selection.impls, impls);
  check_known("--dtype", selection.dtypes, dtypes);

  Request request{selection};
  request.models = {{"", 0x1p60}};
  const std::vector<Case> plan = make_plan(benchmarks, request);
  check_used("--only", selection.benchmarks, plan, &CaseRow::benchmark);
  check_used("--impl", selection.impls, plan, &CaseRow::impl);
  check_used("--dtype", selection.dtypes, plan, &CaseRow::dtype);
  const auto plans = [&](const Names& wanted) {
    return std::ranges::any_of(
        plan, [&](const Case& planned) { return contains(wanted, planned.row.benchmark); });
  };
  if (!selection.elements.empty() && !plans(sized)) {
    refuse("--elements would have no effect; it is for {}", fmt::join(sized, ", "));
  }
  if (!selection.adapters.empty() &&
      !(plans(driving) && (request.wants_impl("ucx") || request.wants_impl("libfabric")))) {
    refuse("--adapters would have no effect; it is for {}, with impl ucx or libfabric",
           fmt::join(driving, ", "));
  }
}

std::vector<Case> make_plan(const std::vector<Benchmark>& benchmarks, const Request& request) {
  std::vector<Case> plan;
  for (const Benchmark& benchmark : benchmarks) {
    if (!is_selected(benchmark, request)) {
      continue;
    }
    for (Case& planned : benchmark.cases(request)) {
      CaseRow& row = planned.row;
      row.benchmark = benchmark.name;
      if (row.rate_name.empty()) {
        row.rate_name = std::string(name_of(row.resource)) +
                        (row.resource == Resource::compute ? " " + row.dtype : "");
      }
      if (request.wants_impl(planned.row.impl) &&
          (planned.row.dtype.empty() || request.wants_dtype(planned.row.dtype))) {
        plan.push_back(std::move(planned));
      }
    }
  }
  // The hungriest case, so that the size in the advice fits every case.
  const auto overdraft = [&](const Case& planned) {
    return planned.memory_bytes / request.memory(planned.row.where);
  };
  if (!plan.empty()) {
    check_fits(*std::ranges::max_element(plan, {}, overdraft), request);
  }
  return plan;
}

StoppingRule stopping_rule(const Case& measured, Suite suite, double deadline) {
  return measured.stopping ? *measured.stopping : stopping_rule(suite, deadline);
}

StoppingRule stopping_rule(Suite suite, double deadline) {
  StoppingRule rule;
  if (suite == Suite::quick) {
    rule.most = 30;
    rule.seconds = 0.05;
  } else if (suite == Suite::standard) {
    rule.most = 50;
    rule.seconds = 0.2;
  }
  rule.seconds = std::min(rule.seconds, deadline / 10);
  return rule;
}

}  // namespace gpumuster
