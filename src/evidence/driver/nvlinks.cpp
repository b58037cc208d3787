// The state of each of a GPU's NVLinks, and the growth of its error counters.
#include <algorithm>
#include <array>
#include <cmath>

#include "src/base/text.hpp"
#include "src/evidence/driver/nvml_library.hpp"
#include "src/evidence/growth.hpp"
#include "src/evidence/source.hpp"
#include "src/record/gpu.hpp"
#include "src/rules/rules.hpp"

namespace gpumuster {
namespace {

struct NvlinkCounter {
  const char* cause;
  const char* name;
  unsigned field;
  /// Where GPUs before Ampere keep it, or -1.
  int old_counter = -1;
};

constexpr auto nvlink_counters = std::to_array<NvlinkCounter>(
    {{"nvlink-retries", "replays", nvml::field::nvlink_replays, nvml::old_nvlink_replays},
     {"nvlink-retries", "recoveries", nvml::field::nvlink_recoveries, nvml::old_nvlink_recoveries},
     {"nvlink-crc-errors", "CRC errors", nvml::field::nvlink_crc_errors,
      nvml::old_nvlink_crc_errors},
     {"nvlink-retries", "link recoveries", nvml::field::nvlink5_recoveries},
     {"nvlink-retries", "malformed packets", nvml::field::nvlink5_malformed_packets},
     {"nvlink-retries", "buffer overruns", nvml::field::nvlink5_overruns},
     {"nvlink-retries", "bad packets", nvml::field::nvlink5_bad_packets},
     {"nvlink-retries", "packets marked bad", nvml::field::nvlink5_remote_errors},
     {"nvlink-retries", "bad headers", nvml::field::nvlink5_bad_headers},
     {"nvlink-retries", "integrity errors", nvml::field::nvlink5_integrity_errors},
     {"nvlink-retries", "uncorrected errors", nvml::field::nvlink5_effective_errors},
     {"nvlink-retries", "symbol errors", nvml::field::nvlink5_symbol_errors}});

std::string nvlinks_text(const std::vector<int>& numbers) {
  return (numbers.size() == 1 ? "NVLink " : "NVLinks ") + ranges_text(numbers);
}

class Nvlinks final : public EvidenceSource {
 public:
  Nvlinks(const std::string& library, const std::string& uuid) : nvml_(library, uuid) {
    for (unsigned number = 0; number < nvml::most_nvlinks; ++number) {
      if (const double state = state_of(number); !std::isnan(state)) {
        Link& link = links_.emplace_back(Link{.number = number, .was_up = state != 0});
        for (std::size_t counter = 0; link.was_up && counter < nvlink_counters.size(); ++counter) {
          link.errors.at(counter) = Growth(count(nvlink_counters.at(counter), number));
        }
      }
    }
  }

  void describe(RankRow& rank) const override {
    if (!links_.empty()) {
      rank.nvlinks_up = static_cast<double>(std::ranges::count(links_, true, &Link::was_up));
    }
  }

  [[nodiscard]] std::vector<SourceState> states(const RankRow& rank) const override {
    std::vector all{source_state(gpu_of(rank), "nvlinks", !links_.empty())};
    const Growth* worst = nullptr;
    for (const Link& link : links_) {
      if (link.was_up && (worst == nullptr || worst->is_known())) {
        worst = &*std::ranges::max_element(link.errors, {}, &Growth::is_known);
      }
    }
    if (worst != nullptr) {
      all.push_back(worst->state(gpu_of(rank), "nvlink-errors"));
    }
    return all;
  }

  void update(double time, bool is_thorough) override {
    for (Link& link : links_) {
      if (!is_thorough || !link.was_up) {
        continue;
      }
      link.went_down = link.went_down || state_of(link.number) == 0;
      for (std::size_t counter = 0; counter < nvlink_counters.size(); ++counter) {
        if (Growth& errors = link.errors.at(counter); errors.is_known()) {
          errors.update(count(nvlink_counters.at(counter), link.number), time);
        }
      }
      link.errors_in_a_trillion = error_rate(link.number) * 1e12;
    }
  }

  [[nodiscard]] std::vector<Observation> observe(
      const RankRow& rank, std::span<const EvidenceRow> /*readings*/) const override {
    std::vector<Observation> seen;
    const auto add = [&](ObservationRow row, const std::vector<int>& links) {
      row.part = nvlinks_text(links);
      row.source = "nvml";
      seen.push_back({gpu_of(rank), std::move(row)});
    };
    std::vector<int> down;
    for (const Link& link : links_) {
      const int number = static_cast<int>(link.number);
      if (!link.was_up) {
        down.push_back(number);
      } else if (link.went_down) {
        add({.cause = "nvlink-lost"}, {number});
      }
      // DCGM's limit is one, and the margin is for rounding.
      if (link.errors_in_a_trillion > 1.01) {
        add({.cause = "nvlink-bit-errors", .value = link.errors_in_a_trillion}, {number});
      }
      for (std::size_t counter = 0; counter < nvlink_counters.size(); ++counter) {
        if (const NvlinkCounter& kind = nvlink_counters.at(counter);
            link.errors.at(counter).has_grown()) {
          add(link.errors.at(counter).in({.cause = kind.cause, .detail = kind.name}), {number});
        }
      }
    }
    // A card in a slot has no link up unless it was given a bridge, and MIG turns them off.
    const bool is_slice =
        is_mig_slice(rank.gpu_uuid) || rank.gpu_model.find(" MIG ") != std::string::npos;
    if (!down.empty() && !is_slice && (down.size() < links_.size() || !is_card(rank.gpu_model))) {
      add({.cause = "nvlink-down",
           .value = static_cast<double>(links_.size() - down.size()),
           .reference = static_cast<double>(links_.size())},
          down);
    }
    return seen;
  }

 private:
  struct Link {
    unsigned number = 0;
    bool was_up = false;
    bool went_down = false;
    std::array<Growth, nvlink_counters.size()> errors;
    double errors_in_a_trillion = missing;
  };

  [[nodiscard]] double state_of(unsigned link) const {
    return nvml_.number(nvml::nvmlDeviceGetNvLinkState, link);
  }

  [[nodiscard]] double count(const NvlinkCounter& counter, unsigned link) const {
    const double value = nvml_.field(counter.field, link);
    return std::isnan(value) && counter.old_counter >= 0
               ? nvml_.number(nvml::nvmlDeviceGetNvLinkErrorCounter, link, counter.old_counter)
               : value;
  }

  [[nodiscard]] double error_rate(unsigned link) const {
    const auto bits = static_cast<unsigned>(
        std::fmax(nvml_.field(nvml::field::nvlink5_effective_error_rate, link), 0));
    return ((bits >> 8U) & 0xfU) * std::pow(10, -static_cast<double>(bits & 0xffU));
  }

  NvmlLibrary nvml_;
  std::vector<Link> links_;
};

}  // namespace

std::unique_ptr<EvidenceSource> nvlinks_source(const EvidencePaths& paths,
                                               const std::string& gpu_uuid) {
  return std::make_unique<Nvlinks>(paths.nvml_library, gpu_uuid);
}

}  // namespace gpumuster
