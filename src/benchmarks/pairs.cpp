#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "src/benchmarks/exchange_cases.hpp"
#include "src/cluster/agreement.hpp"
#include "src/device/diagnosis.hpp"

namespace gpumuster {
namespace {

/// Of a pair, whether this rank is the one that sends.
enum class Part : std::uint8_t { sends, receives, both };

/// The ranks of the node with whose memory a copy has been refused, on either side.
using Unreachable = std::shared_ptr<std::set<int>>;

/// A rank writes a block into the memory of each other member of its team. Block b of a buffer is
/// for, or from, the member that is b + 1 places on.
class Copies : public Exchange {
 public:
  Copies(const ExchangeTools& tools, Part part, Index words)
      : tools_(tools),
        part_(part),
        words_(words),
        sent_(tools.links.allocate(words)),
        received_(tools.links.allocate(words)) {}

  void prepare(std::uint32_t sample) override {
    seed_ = sample;
    tools_.links.fill(sent_.get(), others_ * block_, payload_of(own_, 0));
    tools_.links.fill(received_.get(), others_ * block_, poison(sample, block_));
  }

  void check() override {
    expect_kept(tools_.links.count_wrong(sent_.get(), others_ * block_, payload_of(own_, 0)));
    for (int block = 0; block < others_ && part_ != Part::sends; ++block) {
      expect_arrived(tools_.links.count_wrong(received_.get() + block * block_, block_,
                                              payload_of(member_at(block), mirror_of(block))),
                     block_);
    }
  }

 protected:
  void take_place(const Communicator& team) {
    own_ = team.rank();
    others_ = team.size() - 1;
    block_ = whole_packs(words_ / others_);
    ranks_ = from_first_rank(team, gather_values(team, tools_.rank));
  }

  [[nodiscard]] int member_at(int block) const { return (own_ + block + 1) % (others_ + 1); }
  /// This rank's block in the buffers of the member at `block`.
  [[nodiscard]] int mirror_of(int block) const { return others_ - 1 - block; }

  [[nodiscard]] std::string paths(bool is_peer_to_peer) const {
    std::set<std::string> all;
    for (int block = 0; block < others_; ++block) {
      all.insert(tools_.path_to(ranks_[member_at(block)], is_peer_to_peer));
    }
    return fmt::format("{}", fmt::join(all, " + "));
  }

  const ExchangeTools& tools_;
  Part part_;
  Index words_;
  Words sent_;
  Words received_;
  int own_ = 0;
  int others_ = 1;
  Index block_ = 0;
  /// The members' ranks in the job.
  std::vector<int> ranks_;

 private:
  [[nodiscard]] Payload payload_of(int member, int block) const {
    return {.seed = seed_, .sender = member, .block = block_, .first = block * block_};
  }

  std::uint32_t seed_ = 0;
};

/// Straight into the other's memory, which it has mapped.
class DirectCopies final : public Copies {
 public:
  DirectCopies(const ExchangeTools& tools, Part part, Index words, Mover mover,
               Unreachable unreachable)
      : Copies(tools, part, words), mover_(mover), unreachable_(std::move(unreachable)) {}

  void join(const Communicator& team) override {
    take_place(team);
    SharedWords own;
    Outcome outcome = attempt([&] { own = tools_.links.share(received_); });
    const auto all = from_first_rank(team, gather_values(team, own));
    if (team.max(outcome.ok() ? 0 : 1) == 0 && part_ != Part::receives) {
      outcome = attempt([&] {
        for (int block = 0; block < others_; ++block) {
          targets_.push_back(tools_.links.map(all[member_at(block)]));
        }
      });
    }
    if (team.max(outcome.status == Status::skipped ? 1 : 0) != 0 && part_ != Part::both) {
      unreachable_->insert(ranks_[member_at(0)]);
    }
    if (!outcome.ok()) {
      throw Fault(outcome);
    }
  }

  void enqueue() override {
    for (int block = 0; block < std::ssize(targets_); ++block) {
      tools_.links.enqueue_copy(targets_[block].get() + mirror_of(block) * block_,
                                sent_.get() + block * block_, block_, mover_);
    }
  }

  void finish() override { tools_.device.synchronize(); }
  void leave() override { targets_.clear(); }
  std::string path() override { return paths(true); }

 private:
  Mover mover_;
  Unreachable unreachable_;
  std::vector<Words> targets_;
};

/// NCCL finds a way where the ranks may not map each other's memory, if need be through the host.
class NcclCopies final : public Copies {
 public:
  NcclCopies(const ExchangeTools& tools, Part part, Index words) : Copies(tools, part, words) {
    tools.nccl.load();
  }

  void join(const Communicator& team) override {
    take_place(team);
    tools_.nccl.join(team);
  }

  void enqueue() override {
    tools_.nccl.together([&] {
      for (int block = 0; block < others_; ++block) {
        if (part_ != Part::receives) {
          tools_.nccl.send(sent_.get() + block * block_, block_, member_at(block));
        }
        if (part_ != Part::sends) {
          tools_.nccl.receive(received_.get() + block * block_, block_, member_at(block));
        }
      }
    });
  }

  void finish() override { tools_.nccl.wait(); }
  std::string path() override {
    return paths(tools_.nccl.transports().starts_with("P2P") &&
                 tools_.nccl.transports().find(" + ") == std::string::npos);
  }
};

using Maker = std::function<std::unique_ptr<Exchange>(const ExchangeTools&, Part)>;

/// The rounds of a tournament among the node's ranks, each once in either direction.
std::vector<Round> pair_rounds(const Request& request, const Maker& make) {
  const Layout& layout = request.layout;
  std::vector<int> neighbours;
  for (int rank = 0; rank < layout.ranks(); ++rank) {
    if (layout.node_of[rank] == layout.node_of.at(request.rank)) {
      neighbours.push_back(rank);
    }
  }
  const auto count = static_cast<int>(neighbours.size());
  const int most = std::ranges::max(layout.ranks_on);
  std::vector<Round> rounds(2 * rounds_among(most));
  for (int number = 0; number < 2 * rounds_among(count); ++number) {
    const int other = partner_in_round(layout.local_rank[request.rank], count, number / 2);
    if (other >= 0) {
      const int partner = neighbours[other];
      const bool sends = (request.rank < partner) == (number % 2 == 0);
      rounds[number] = {.team = std::min(request.rank, partner),
                        .make =
                            [=](const ExchangeTools& tools) {
                              return make(tools, sends ? Part::sends : Part::receives);
                            },
                        .partner = partner,
                        .has_row = sends,
                        .own_step = std::min(layout.local_rank[request.rank], other)};
    }
  }
  std::vector<Round> steps;
  for (Round& round : rounds) {
    for (; round.step < most - 1; ++round.step) {
      steps.push_back(round);
    }
  }
  return steps;
}

std::vector<Case> pairs_cases(const Request& request) {
  const Layout& layout = request.layout;
  if (!layout.has_shared_node()) {
    const std::string why = "it needs two GPUs or more in a node";
    std::vector<Case> skipped{skipped_exchange_case("cuda", why)};
    // The options are checked, and `list` is made, with the plan of a lone rank.
    if (request.wants_impl("nccl", request.suite == Suite::full)) {
      skipped.push_back(skipped_exchange_case("nccl", why));
    }
    return skipped;
  }
  // A whole pack for every other GPU of the largest node.
  const Index least = Index{4} * std::ranges::max(layout.ranks_on);
  const int node = layout.node_of.at(request.rank);
  std::vector<Case> cases;
  for (const Index length : request.lengths({Index{1} << request.by_suite(25, 26, 26)}, Where::gpu,
                                            2.0 * sizeof(Word))) {
    const Index words = whole_packs(std::max(length, least));
    const auto unreachable = std::make_shared<std::set<int>>();
    for (const Mover mover : {Mover::copy_engine, Mover::kernel}) {
      const std::string by = mover == Mover::kernel ? "by kernel" : "by copy engine";
      const Maker make = [=](const ExchangeTools& tools, Part part) {
        return std::make_unique<DirectCopies>(tools, part, words, mover, unreachable);
      };
      cases.push_back(
          exchange_case("cuda", by, scope::pair, words, {.rounds = pair_rounds(request, make)}));
      const Round all{.team = layout.ranks_on[node] > 1 ? node : -1,
                      .make = [=](const ExchangeTools& tools) { return make(tools, Part::both); }};
      cases.push_back(exchange_case("cuda", by + ", all at once", scope::node, words,
                                    {.rounds = {all}, .narrows_slow_teams = true}));
    }

    std::vector<Round> rounds = pair_rounds(request, [=](const ExchangeTools& tools, Part part) {
      return std::make_unique<NcclCopies>(tools, part, words);
    });
    for (Round& round : rounds) {
      round.is_needed = [unreachable, partner = round.partner,
                         is_named = request.wants_impl("nccl", false)] {
        return is_named || unreachable->contains(partner);
      };
    }
    cases.push_back(exchange_case("nccl", "by NCCL", scope::pair, words, {.rounds = rounds}));
  }
  for (Case& each : cases) {
    each.row.revision = each.row.scope == scope::pair ? 2 : 1;
    // Each pair in one way, and all at once in the other.
    if (each.row.variant != "by kernel" && each.row.variant != "by copy engine, all at once") {
      each.soak = Soaking{.weight = 5};
    }
  }
  return cases;
}

}  // namespace

Benchmark pairs_benchmark() {
  return {.name = "pairs",
          .summary = "copies between every two GPUs of a node, each way, and then all at once",
          .cases = pairs_cases,
          .takes_elements = true};
}

}  // namespace gpumuster
