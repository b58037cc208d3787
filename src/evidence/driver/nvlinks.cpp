// The state of each of a GPU's NVLinks, and the growth of its error counters.
#include <algorithm>
#include <array>
#include <cmath>

#include "src/base/text.hpp"
#include "src/evidence/driver/nvml_library.hpp"
#include "src/evidence/growth.hpp"
#include "src/evidence/source.hpp"

namespace gpumuster {
namespace {

/// Each generation of GPUs keeps it in another place.
struct NvlinkCounter {
  const char* cause;
  const char* name;
  unsigned field;
  /// 0 for none.
  unsigned nvlink5_field;
  int old_counter;
};

constexpr std::array<NvlinkCounter, 3> nvlink_counters{
    {{"nvlink-retries", "replays", nvml::field::nvlink_replays, 0, nvml::old_nvlink_replays},
     {"nvlink-retries", "recoveries", nvml::field::nvlink_recoveries,
      nvml::field::nvlink5_recoveries, nvml::old_nvlink_recoveries},
     {"nvlink-crc-errors", "CRC errors", nvml::field::nvlink_crc_errors,
      nvml::field::nvlink5_bad_packets, nvml::old_nvlink_crc_errors}}};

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
    const auto lacks_counters = [](const Link& link) {
      return link.was_up && std::ranges::none_of(link.errors, &Growth::is_known);
    };
    if (!rank.gpu_uuid.empty() && links_.empty()) {
      add_unread(rank.unread, "NVLinks");
    } else if (std::ranges::any_of(links_, lacks_counters)) {
      add_unread(rank.unread, "NVLink errors");
    }
  }

  void update(double time, bool is_thorough) override {
    for (Link& link : links_) {
      if (!is_thorough || !link.was_up) {
        continue;
      }
      link.went_down = link.went_down || state_of(link.number) == 0;
      for (std::size_t counter = 0; counter < nvlink_counters.size(); ++counter) {
        link.errors.at(counter).update(count(nvlink_counters.at(counter), link.number), time);
      }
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
      for (std::size_t counter = 0; counter < nvlink_counters.size(); ++counter) {
        if (const NvlinkCounter& kind = nvlink_counters.at(counter);
            link.errors.at(counter).has_grown()) {
          add(link.errors.at(counter).in({.cause = kind.cause, .detail = kind.name}), {number});
        }
      }
    }
    // A card in a slot has no link up unless it was given a bridge.
    if (!down.empty() && (down.size() < links_.size() || is_on_a_board(rank))) {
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
    std::array<Growth, nvlink_counters.size()> errors{Growth(), Growth(), Growth()};
  };

  [[nodiscard]] double state_of(unsigned link) const {
    return nvml_.number(nvml::nvmlDeviceGetNvLinkState, link);
  }

  [[nodiscard]] double count(const NvlinkCounter& counter, unsigned link) const {
    double value = nvml_.field(counter.field, link);
    if (std::isnan(value) && counter.nvlink5_field != 0) {
      value = nvml_.field(counter.nvlink5_field, link);
    }
    return std::isnan(value)
               ? nvml_.number(nvml::nvmlDeviceGetNvLinkErrorCounter, link, counter.old_counter)
               : value;
  }

  /// MIG turns the links off. From Hopper on, the name no longer says SXM.
  [[nodiscard]] bool is_on_a_board(const RankRow& rank) const {
    return !rank.gpu_uuid.starts_with("MIG-") &&
           (rank.gpu_model.find("SXM") != std::string::npos ||
            nvml_.fabric().first.state == nvml::fabric_completed);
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
