#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "src/base/status.hpp"

namespace gpumuster {

/// How the working set stood to the last-level cache.
enum class Cache : std::uint8_t { unused, fits, flushed, streamed };

constexpr std::string_view name_of(Cache cache) {
  constexpr std::array names{"", "cache", "flushed", "streamed"};
  return names.at(static_cast<std::size_t>(cache));
}

struct ResultRow {
  int rank = 0;
  int case_row = 0;
  int attempt = 1;
  int partner = -1;
  Status status = Status::ok;
  Cache cache = Cache::unused;
  double median = missing;
  double spread = missing;
  double median_low = missing;
  double median_high = missing;
  double first_call = missing;
  double answer = missing;
  double started = missing;
  double ended = missing;
  std::int64_t first_sample = 0;
  std::int64_t sample_count = 0;
  std::string message;
  /// Rows of the components. Left at -1, they follow from `rank`, `partner` and the case.
  int component = -1;
  int peer = -1;
  /// In work between GPUs, the lowest rank of the team whose outcome this is. Else -1.
  int team = -1;
  /// What carried the data, where that is known.
  std::string path;
  /// The number of the CUDA error behind the status, or 0.
  int cuda_error = 0;
  /// Of the soak, from 1. The record fills it in.
  int cycle = 0;

  static void fields(auto&& visit) {
    visit("rank", &ResultRow::rank);
    visit("case", &ResultRow::case_row);
    visit("attempt", &ResultRow::attempt);
    visit("partner", &ResultRow::partner);
    visit("status", &ResultRow::status);
    visit("cache", &ResultRow::cache);
    visit("median", &ResultRow::median);
    visit("spread", &ResultRow::spread);
    visit("median_low", &ResultRow::median_low);
    visit("median_high", &ResultRow::median_high);
    visit("first_call", &ResultRow::first_call);
    visit("answer", &ResultRow::answer);
    visit("started", &ResultRow::started);
    visit("ended", &ResultRow::ended);
    visit("first_sample", &ResultRow::first_sample);
    visit("sample_count", &ResultRow::sample_count);
    visit("message", &ResultRow::message);
    visit("component", &ResultRow::component);
    visit("peer", &ResultRow::peer);
    visit("team", &ResultRow::team);
    visit("path", &ResultRow::path);
    visit("cuda_error", &ResultRow::cuda_error);
    visit("cycle", &ResultRow::cycle);
  }
};

/// What the running job still needs of a row. A collector has these in memory.
struct BriefResult {
  double median;
  double answer;
  int rank;
  int case_row;
  int component;
  int peer;
  int team;
  std::uint8_t attempt;
  Status status;
  Cache cache;
};

}  // namespace gpumuster
