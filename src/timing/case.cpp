#include "src/timing/case.hpp"

#include <algorithm>

namespace gpumuster {

std::vector<CaseRow> Case::rows() const {
  std::vector<CaseRow> all;
  for (const Metric& metric : metrics) {
    CaseRow& added = all.emplace_back(row);
    added.metric = metric.name;
    added.role = metric.role;
    added.headline = metric.headline ? 1 : 0;
    added.memory_bound = metric.has_rate && traffic != Traffic::none ? 1 : 0;
    added.rated = metric.role == Role::work ? row.rated : 0;
    added.rate_name = added.rated != 0 ? row.rate_name : "";
    added.same_bits = metric.role == Role::work ? row.same_bits : 0;
    added.fresh_process = probes.empty() ? 0 : 1;
    if (is_of_soak()) {
      added.role_in_cycle = name_of(metric.role);
      added.role = Role::soak;
      added.headline = 0;
    }
    if (!metric.has_rate) {
      added.bytes = 0;
      added.operations = 0;
    }
  }
  return all;
}

bool Case::has_team() const { return std::ranges::any_of(metrics, needs_team, &Metric::interval); }

bool Case::has(Interval interval) const {
  return std::ranges::count(metrics, interval, &Metric::interval) > 0;
}

std::vector<Metric> kernel_metrics() {
  return {{.name = "device",
           .interval = Interval::device,
           .role = Role::work,
           .has_rate = true,
           .headline = true},
          {.name = "enqueue", .interval = Interval::enqueue, .role = Role::latency},
          {.name = "total", .interval = Interval::total, .role = Role::latency, .has_rate = true}};
}

Metric stress_metric(Interval interval, bool has_rate) {
  return {interval == Interval::device ? "device" : "total", interval, Role::stress, has_rate,
          true};
}

std::vector<Metric> distributed_metrics() {
  std::vector<Metric> metrics = kernel_metrics();
  metrics.insert(
      metrics.end(),
      {{.name = "local", .interval = Interval::local, .role = Role::team, .has_rate = true},
       {.name = "wait", .interval = Interval::wait, .role = Role::team},
       {.name = "allreduce", .interval = Interval::combine, .role = Role::team}});
  return metrics;
}

}  // namespace gpumuster
