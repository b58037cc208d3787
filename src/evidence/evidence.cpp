#include "src/evidence/evidence.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "src/evidence/monitor.hpp"

namespace gpumuster {

Evidence::Evidence(const EvidencePaths& paths, const std::string& gpu_uuid, bool with_node)
    : sources_(open_sources(EvidenceOf::gpu, paths, gpu_uuid)), gpu_sources_(sources_.size()) {
  if (with_node) {
    std::ranges::move(open_sources(EvidenceOf::node, paths, ""), std::back_inserter(sources_));
  }
}

void Evidence::describe(RankRow& rank) const {
  for (const auto& source : sources_) {
    source->describe(rank);
  }
}

std::optional<EvidenceRow> Evidence::filled(EvidenceRow reading, int own_contexts) const {
  bool any = false;
  for (const auto& source : sources_) {
    any = source->read(reading, own_contexts) || any;
  }
  return any ? std::optional(reading) : std::nullopt;
}

std::optional<EvidenceRow> Evidence::read(int own_contexts) const {
  return filled({}, own_contexts);
}

void Evidence::watch(const std::function<void()>& load, int own_contexts,
                     const std::function<EvidenceRow()>& blank) {
  const Monitor monitor(
      [&] {
        if (const auto reading = filled(blank(), own_contexts)) {
          readings_.push_back(*reading);
        }
      },
      least_pause_);
  load();
}

void Evidence::go_on_for_long(double seconds_between_readings) {
  least_pause_ = seconds_between_readings;
  // Far more than any rule asks for.
  constexpr int most_alike = 20;
  std::map<Bytes, int> counts;
  std::vector<EvidenceRow> kept;
  for (const EvidenceRow& reading : readings_) {
    EvidenceRow state = reading;
    state.case_row = 0;
    state.time = state.sm_clock_mhz = state.power_w = state.instant_power_w = 0;
    if (++counts[pack(state)] <= most_alike) {
      kept.push_back(reading);
    }
  }
  readings_ = std::move(kept);
}

void Evidence::keep(const std::vector<ObservationRow>& seen, double time) {
  for (const ObservationRow& row : seen) {
    // A soak may see the same in every cycle. The worst counts.
    const auto known = std::ranges::find_if(kept_, [&](const ObservationRow& other) {
      return other.cause == row.cause && other.part == row.part;
    });
    if (known == kept_.end()) {
      kept_.emplace_back(row).time = time;
    } else if (row.value > known->value) {
      *known = row;
      known->time = time;
    }
  }
}

void Evidence::update(double time, bool is_last) {
  // So that a run that is cut short still has its counters.
  constexpr double seconds_between_thorough_updates = 15;
  const bool is_thorough =
      is_last || time >= last_thorough_update_ + seconds_between_thorough_updates;
  last_thorough_update_ = is_thorough ? time : last_thorough_update_;
  has_new_states_ = is_thorough || std::isnan(last_update_);
  last_update_ = time;
  for (const auto& source : sources_) {
    source->update(time, is_thorough);
  }
}

void Evidence::report(const RankRow& rank, std::size_t first, Measured& into) const {
  std::ranges::copy(std::span(readings_).subspan(first), std::back_inserter(into.evidence));
  into.observer = rank.rank;
  for (const ObservationRow& row : kept_) {
    into.observations.push_back({gpu_of(rank), row});
  }
  for (const auto& source : sources_) {
    std::ranges::copy(source->observe(rank, readings_), std::back_inserter(into.observations));
    for (SourceState& state : has_new_states_ ? source->states(rank) : std::vector<SourceState>()) {
      // A source of a GPU has nothing to say on a rank without one.
      const bool is_of_gpu = static_cast<std::size_t>(&source - sources_.data()) < gpu_sources_;
      if (!is_of_gpu || !rank.gpu_uuid.empty()) {
        state.row.time += std::fmax(last_update_, 0);
        into.sources.push_back(std::move(state));
      }
    }
  }
}

}  // namespace gpumuster
