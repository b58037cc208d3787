// The Xids that NVML reports during the run. Unlike the kernel's log, every user may have them.
#include <map>
#include <memory>

#include "src/evidence/driver/nvml_library.hpp"
#include "src/evidence/driver/xid_log.hpp"
#include "src/evidence/source.hpp"

namespace gpumuster {
namespace {

class XidEvents final : public EvidenceSource {
 public:
  XidEvents(const std::string& library, const std::string& uuid) : nvml_(library, uuid) {
    if (nvml::EventSet set = nullptr;
        nvml_.available() && nvml_.call(nvml::nvmlEventSetCreate, &set) == nvml::success) {
      set_.reset(set);
      if (nvml_.call(nvml::nvmlDeviceRegisterEvents, nvml_.card(), nvml::xid_events, set) !=
          nvml::success) {
        set_.reset();
      }
    }
  }

  [[nodiscard]] std::vector<SourceState> states(const RankRow& rank) const override {
    return {source_state(gpu_of(rank), "xid-events", set_ != nullptr)};
  }

  void update(double time, bool /*is_thorough*/) override {
    // A GPU can raise them faster than they are taken.
    constexpr int most_at_once = 1000;
    nvml::Event event{};
    for (int taken = 0;
         set_ && taken < most_at_once &&
         nvml_.call(nvml::nvmlEventSetWait_v2, set_.get(), &event, 0) == nvml::success;
         ++taken) {
      const int number = static_cast<int>(event.xid);
      Xid& xid = xids_[number];
      xid = {.number = number, .count = xid.count + 1, .time = time};
    }
  }

  [[nodiscard]] std::vector<Observation> observe(
      const RankRow& rank, std::span<const EvidenceRow> /*readings*/) const override {
    std::vector<Xid> xids;
    xids.reserve(xids_.size());
    for (const auto& [number, xid] : xids_) {
      xids.push_back(xid);
    }
    std::vector<Observation> seen;
    for (ObservationRow& row : observations_of(xids)) {
      row.source = "nvml";
      seen.push_back({gpu_of(rank), std::move(row)});
    }
    return seen;
  }

 private:
  struct Freer {
    const NvmlLibrary* nvml;
    void operator()(nvml::EventSet set) const { nvml->call(nvml::nvmlEventSetFree, set); }
  };

  NvmlLibrary nvml_;
  std::unique_ptr<nvml::OpaqueEventSet, Freer> set_{nullptr, Freer{&nvml_}};
  std::map<int, Xid> xids_;
};

}  // namespace

std::unique_ptr<EvidenceSource> xid_events_source(const EvidencePaths& paths,
                                                  const std::string& gpu_uuid) {
  return std::make_unique<XidEvents>(paths.nvml_library, gpu_uuid);
}

}  // namespace gpumuster
