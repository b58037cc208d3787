#include "src/timing/measurement.hpp"

#include <cmath>

#include "src/base/statistics.hpp"
#include "src/timing/plausibility.hpp"

namespace gpumuster {
namespace {

auto only(Interval wanted) {
  return [wanted](Interval interval) { return interval == wanted; };
}

}  // namespace

void add_row(ResultRow row, const Series& series, Measured& measured) {
  const Summary summary = summarize(series.samples);
  enter_outcome(series.outcome, row);
  row.median = summary.median;
  row.spread = summary.spread;
  row.median_low = summary.low;
  row.median_high = summary.high;
  row.first_call = series.first;
  row.answer = series.answer;
  row.first_sample = std::ssize(measured.samples);
  row.sample_count = std::ssize(series.samples);
  measured.results.push_back(row);
  measured.samples.insert(measured.samples.end(), series.samples.begin(), series.samples.end());
}

void Measurement::add(Interval interval, double seconds) {
  each(only(interval), [&](Series& series) { series.samples.push_back(seconds / case_.repeats); });
}

void Measurement::add_first(Interval interval, double seconds) {
  each(only(interval), [&](Series& series) { series.first = seconds / case_.repeats; });
}

void Measurement::add(const std::string& metric, double seconds) {
  for (std::size_t index = 0; index < series_.size(); ++index) {
    if (case_.metrics[index].name == metric) {
      series_[index].samples.push_back(seconds);
      series_[index].first = series_[index].samples.front();
    }
  }
}

void Measurement::fail(const Outcome& outcome) {
  for (Series& series : series_) {
    series.outcome = outcome;
  }
}

void Measurement::check_rates(double pin_bandwidth) {
  if (case_.traffic == Traffic::none || cache == Cache::fits) {
    return;
  }
  for (std::size_t metric = 0; metric < series_.size(); ++metric) {
    Series& series = series_[metric];
    if (case_.metrics[metric].has_rate && series.outcome.ok()) {
      if (const Outcome outcome = check_rate(static_cast<double>(case_.row.bytes),
                                             median(series.samples), pin_bandwidth);
          !outcome.ok()) {
        series.outcome = outcome;
      }
    }
  }
}

Measured Measurement::rows(ResultRow prototype) const {
  Measured measured;
  prototype.cache = cache;
  prototype.partner = case_.partner;
  for (const Series& series : series_) {
    if (!series.samples.empty() || !series.outcome.ok()) {
      add_row(prototype, series, measured);
    }
    ++prototype.case_row;
  }
  return measured;
}

}  // namespace gpumuster
