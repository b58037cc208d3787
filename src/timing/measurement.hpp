#pragma once

#include <string>
#include <vector>

#include "src/record/record.hpp"
#include "src/timing/case.hpp"

namespace gpumuster {

/// One metric's samples on one rank.
struct Series {
  double first = missing;
  std::vector<double> samples;
  Outcome outcome;
  double answer = missing;
};

/// Adds `row` with the series' outcome, statistics and samples, or the means over that many
/// `stretches` of them.
void add_row(ResultRow row, const Series& series, Measured& measured, std::size_t stretches = 0);

/// A case's samples as they are taken, a series for each of its metrics.
class Measurement {
 public:
  explicit Measurement(const Case& measured) : case_(measured), series_(measured.metrics.size()) {}

  /// These do nothing if the case has no such metric.
  void add(Interval interval, double seconds);
  void add_first(Interval interval, double seconds);
  void add(const std::string& metric, double seconds);

  /// Calls `change` on the series of every metric whose interval `select` accepts.
  template <class Select, class Change>
  void each(Select select, Change change) {
    for (std::size_t metric = 0; metric < series_.size(); ++metric) {
      if (select(case_.metrics[metric].interval)) {
        change(series_[metric]);
      }
    }
  }

  void fail(const Outcome& outcome);

  /// Marks every rate that the memory cannot deliver.
  void check_rates(double pin_bandwidth);

  /// A row for each metric that has samples or an outcome, numbered on from `prototype.case_row`.
  [[nodiscard]] Measured rows(ResultRow prototype) const;

  Cache cache = Cache::unused;
  std::vector<ObservationRow> observations;

 private:
  const Case& case_;
  std::vector<Series> series_;
};

}  // namespace gpumuster
