#include "src/timing/measurement.hpp"

#include <algorithm>
#include <cmath>

#include "src/base/statistics.hpp"
#include "src/timing/plausibility.hpp"

namespace gpumuster {
namespace {

auto only(Interval wanted) {
  return [wanted](Interval interval) { return interval == wanted; };
}

std::vector<double> means_over(std::size_t stretches, std::span<const double> samples,
                               double median) {
  // One sample that waited for something else must not look like a slow stretch.
  const double longest = median > 0 ? 3 * median : HUGE_VAL;
  std::vector<double> means;
  for (std::size_t stretch = 0; stretch < stretches; ++stretch) {
    const std::size_t first = samples.size() * stretch / stretches;
    const std::size_t count = samples.size() * (stretch + 1) / stretches - first;
    double sum = 0;
    for (const double sample : samples.subspan(first, count)) {
      sum += std::min(sample, longest);
    }
    means.push_back(sum / static_cast<double>(count));
  }
  return means;
}

}  // namespace

void add_row(ResultRow row, const Series& series, Measured& measured, std::size_t stretches) {
  const Summary summary = summarize(series.samples);
  enter_outcome(series.outcome, row);
  row.median = summary.median;
  row.spread = summary.spread;
  row.median_low = summary.low;
  row.median_high = summary.high;
  row.first_call = series.first;
  row.answer = series.answer;
  row.first_sample = std::ssize(measured.samples);
  const std::vector<double> kept = stretches > 0 && stretches < series.samples.size()
                                       ? means_over(stretches, series.samples, summary.median)
                                       : series.samples;
  row.sample_count = std::ssize(kept);
  measured.results.push_back(row);
  measured.samples.insert(measured.samples.end(), kept.begin(), kept.end());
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
      add_row(prototype, series, measured, case_.stretches);
    }
    ++prototype.case_row;
  }
  return measured;
}

}  // namespace gpumuster
