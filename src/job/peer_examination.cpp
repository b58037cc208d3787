#include "src/job/peer_examination.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <list>

#include "src/base/clock.hpp"
#include "src/base/statistics.hpp"
#include "src/device/diagnosis.hpp"
#include "src/evidence/driver/gpu_route.hpp"
#include "src/evidence/driver/nvml_library.hpp"
#include "src/rules/rules.hpp"

namespace gpumuster {
namespace {

/// 128 MiB, which take a third of a millisecond on an H100's NVLinks.
constexpr Index copied_words = Index{1} << 25;
constexpr int timed_copies = 3;
constexpr const char* peer_source = "peer-copies";

/// A GPU with a buffer to send and one to receive in.
class OpenGpu {
 public:
  OpenGpu(const Gpu& gpu, const Environment& environment)
      : device_(environment.open_gpu(gpu)),
        links_(environment.open_links(*device_)),
        sent_(links_->allocate(copied_words)),
        received_(links_->allocate(copied_words)) {}
  OpenGpu(const OpenGpu&) = delete;
  OpenGpu& operator=(const OpenGpu&) = delete;
  OpenGpu(OpenGpu&&) = delete;
  OpenGpu& operator=(OpenGpu&&) = delete;
  /// Its members free what belongs to the current GPU.
  ~OpenGpu() {
    static_cast<void>(attempt([&] { links_->select(); }));
  }

  /// Throws `Unsupported` without peer access.
  ResultRow copy_to(OpenGpu& other, std::uint32_t seed) {
    links_->select();
    const Words target = links_->reach(other.received_, *other.links_);
    std::vector<double> samples;
    // The first is a warm-up. Each has values of its own, so that none can pass on an earlier
    // one's.
    for (std::uint32_t sample = 0; sample <= timed_copies; ++sample) {
      const Payload payload{.seed = seed * (timed_copies + 1) + sample, .block = copied_words};
      links_->select();
      links_->fill(sent_.get(), copied_words, payload);
      device_->time(
          [&] {
            links_->enqueue_copy(target.get(), sent_.get(), copied_words, Mover::copy_engine);
          },
          false);
      device_->synchronize();
      samples.push_back(device_->elapsed().value_or(missing));
      other.links_->select();
      if (const Index wrong =
              other.links_->count_wrong(other.received_.get(), copied_words, payload)) {
        return {.status = Status::wrong,
                .message = fmt::format("{} of {} elements arrived wrong", wrong, copied_words)};
      }
    }
    const Summary times = summarize(std::span(samples).subspan(1));
    return {.median = times.median,
            .spread = times.spread,
            .median_low = times.low,
            .median_high = times.high,
            .first_call = samples.front()};
  }

 private:
  std::unique_ptr<Device> device_;
  std::unique_ptr<LinkDevice> links_;
  Words sent_;
  Words received_;
};

void expect_idle(const PeerRequest& request, const Environment& environment) {
  for (const Gpu& gpu : request.gpus) {
    if (NvmlLibrary(environment.evidence.nvml_library, gpu.uuid).process_count() > 1) {
      throw Unsupported("another process has started on a GPU");
    }
  }
}

}  // namespace

PeerCopies copy_between(const PeerRequest& request, const Environment& environment,
                        const std::function<void()>& on_progress) {
  const auto begin_step = [&] {
    on_progress();
    if (now() > request.until) {
      throw Unsupported("no time was left for all; `gpumuster run --only pairs` tests them");
    }
  };
  PeerCopies copies;
  std::list<OpenGpu> gpus;
  copies.outcome = attempt([&] {
    for (const Gpu& gpu : request.gpus) {
      begin_step();
      gpus.emplace_back(gpu, environment);
    }
  });
  if (!copies.outcome.ok()) {
    // Each has just worked by itself, so a job may have taken it.
    copies.outcome.status = Status::skipped;
    return copies;
  }
  const auto count = static_cast<int>(gpus.size());
  copies.outcome = attempt([&] {
    // Round by round, so that every GPU has sent and received even if the time runs out.
    for (int step = count; step < count * count; ++step) {
      const int from = step % count;
      const int to = (from + step / count) % count;
      begin_step();
      ResultRow row;
      const Outcome outcome = attempt([&] {
        row = std::next(gpus.begin(), from)->copy_to(*std::next(gpus.begin(), to), step);
      });
      if (is_finding(outcome.status)) {
        throw Fault({outcome.status, fmt::format("from {} to {}: {}", request.gpus[from].uuid,
                                                 request.gpus[to].uuid, outcome.message)});
      }
      if (outcome.ok()) {
        row.rank = from;
        row.partner = to;
        row.path = path_of(route_between(environment.evidence.nvml_library, request.gpus[from].uuid,
                                         request.gpus[to].uuid),
                           true);
        copies.results.push_back(row);
      }
    }
  });
  if (const Outcome idle = attempt([&] { expect_idle(request, environment); }); !idle.ok()) {
    return {.outcome = idle};
  }
  return copies;
}

void enter_peer_copies(PeerCopies copies, const std::vector<int>& ranks, Record& record) {
  Measured measured{.results = std::move(copies.results)};
  for (ResultRow& row : measured.results) {
    row.rank = ranks.at(row.rank);
    row.partner = ranks.at(row.partner);
    row.team = std::min(row.rank, row.partner);
    row.case_row = static_cast<int>(record.cases.size());
  }
  if (!measured.results.empty()) {
    record.cases.push_back({.benchmark = "pairs",
                            .impl = "cuda",
                            .variant = "in one process",
                            .elements = copied_words,
                            .bytes = copied_words * Index{sizeof(Word)},
                            .metric = "device",
                            .role = Role::team,
                            .headline = 1,
                            .resource = Resource::gpu_link,
                            .rated = 1,
                            .scope = scope::pair,
                            .rate_name = "copy to-peer"});
  }
  const ComponentRow node = node_of(record.ranks.at(ranks.front()));
  const Outcome& outcome = copies.outcome;
  if (is_finding(outcome.status)) {
    measured.observations.push_back(
        {node, {.cause = "peer-copy-failed", .source = "pairs", .detail = outcome.message}});
  }
  for (const int rank : outcome.ok() ? ranks : std::vector<int>()) {
    // A card's NVLinks may lead to a GPU that is not in the check.
    if (const RankRow& gpu = record.ranks.at(rank);
        gpu.nvlinks_up > 0 && !is_card(gpu.gpu_model) && gpu.nvlink_peer != "gpu" &&
        std::ranges::count(measured.results, rank, &ResultRow::rank) == 0) {
      measured.observations.push_back(
          {gpu_of(gpu), {.cause = "peer-access-refused", .source = "pairs"}});
    }
  }
  const bool was_cut_short = outcome.status == Status::skipped;
  const bool has_no_access = outcome.ok() && measured.results.empty();
  measured.sources.push_back(
      source_state(node, peer_source, !was_cut_short && !has_no_access,
                   has_no_access ? "no two have peer access" : outcome.message));
  measured.sources.back().row.required = was_cut_short ? 1 : 0;
  record.add(std::move(measured));
}

}  // namespace gpumuster
