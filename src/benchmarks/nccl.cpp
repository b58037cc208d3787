#include "src/benchmarks/nccl.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "src/benchmarks/exchange_cases.hpp"

namespace gpumuster {
namespace {

enum class Collective : std::uint8_t { allreduce, allgather, reduce_scatter, all_to_all };

constexpr std::array collective_names{"allreduce", "allgather", "reduce-scatter", "all-to-all"};

/// As in nccl-tests, `words` is the length of the larger of a rank's two buffers.
class CollectiveWork final : public Exchange {
 public:
  CollectiveWork(const ExchangeTools& tools, Collective collective, Index words)
      : tools_(tools), collective_(collective), words_(words) {
    tools.nccl.load();
    sent_ = tools.links.allocate(words);
    received_ = tools.links.allocate(words);
  }

  void join(const Communicator& team) override {
    members_ = team.size();
    own_ = team.rank();
    block_ = collective_ == Collective::allreduce ? words_ : whole_packs(words_ / members_);
    tools_.nccl.join(team);
  }

  void prepare(std::uint32_t sample) override {
    seed_ = sample;
    tools_.links.fill(sent_.get(), sent_count(), sent_payload());
    tools_.links.fill(received_.get(), received_count(), poison(sample, block_));
  }

  void enqueue() override {
    NcclTeam& nccl = tools_.nccl;
    switch (collective_) {
      case Collective::allreduce:
        return nccl.all_reduce(sent_.get(), received_.get(), block_, nccl::Type::float32);
      case Collective::allgather:
        return nccl.all_gather(sent_.get(), received_.get(), block_);
      case Collective::reduce_scatter:
        return nccl.reduce_scatter(sent_.get(), received_.get(), block_);
      case Collective::all_to_all:
        return nccl.together([&] {
          for (int member = 0; member < members_; ++member) {
            nccl.send(sent_.get() + member * block_, block_, member);
            nccl.receive(received_.get() + member * block_, block_, member);
          }
        });
    }
  }

  void finish() override { tools_.nccl.wait(); }

  void check() override {
    expect_kept(tools_.links.count_wrong(sent_.get(), sent_count(), sent_payload()));
    const Payload right{.seed = seed_,
                        .sender = adds() ? Payload::all_added : Payload::each_in_turn,
                        .block = block_,
                        .first = sends_blocks() ? own_ * block_ : 0,
                        .addends = adds() ? members_ : 0};
    expect_arrived(tools_.links.count_wrong(received_.get(), received_count(), right),
                   received_count());
  }

  std::string path() override { return tools_.nccl.transports(); }

 private:
  [[nodiscard]] bool adds() const {
    return collective_ == Collective::allreduce || collective_ == Collective::reduce_scatter;
  }
  /// Whether it has a block of its own for each member.
  [[nodiscard]] bool sends_blocks() const {
    return collective_ == Collective::reduce_scatter || collective_ == Collective::all_to_all;
  }
  [[nodiscard]] Index sent_count() const { return sends_blocks() ? members_ * block_ : block_; }
  [[nodiscard]] Index received_count() const { return adds() ? block_ : members_ * block_; }
  [[nodiscard]] Payload sent_payload() const {
    return {.seed = seed_, .sender = own_, .block = block_, .addends = adds() ? members_ : 0};
  }

  const ExchangeTools& tools_;
  Collective collective_;
  Index words_;
  Words sent_;
  Words received_;
  int members_ = 1;
  int own_ = 0;
  Index block_ = 1;
  std::uint32_t seed_ = 0;
};

/// The teams of a scope, which all work at once.
struct Teams {
  const char* scope;
  const char* words;
  /// For each rank.
  std::vector<int> team_of;
};

/// Without those that the layout lacks, or that would repeat another.
std::vector<Teams> scopes_of(const Layout& layout) {
  std::vector<Teams> scopes;
  const bool has_neighbours = layout.has_shared_node();
  if (has_neighbours) {
    scopes.push_back({scope::node, "in nodes", layout.node_of});
  }
  if (has_neighbours && std::ranges::count_if(layout.ranks_on, [](int n) { return n > 1; }) > 1) {
    scopes.push_back({scope::rail, "on rails", layout.local_rank});
  }
  if (layout.nodes() > 1) {
    scopes.push_back({scope::job, "over all", std::vector<int>(layout.ranks())});
  }
  return scopes;
}

/// Ascending, and each with a whole block for every one of `members`.
std::vector<Index> lengths_for(const Request& request, Collective collective, int members) {
  std::vector<Index> of_suite;
  for (const int power : request.by_suite<std::vector<int>>(
           {3, 20, 24, 28}, {3, 10, 16, 20, 24, 27, 30},
           {3, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30, 32, 33})) {
    of_suite.push_back((Index{1} << power) / Index{sizeof(Word)});
  }
  // Two buffers, and as much again for NCCL's own.
  std::vector<Index> lengths = request.lengths(of_suite, Where::gpu, 4.0 * sizeof(Word));
  for (Index& length : lengths) {
    length = collective == Collective::allreduce
                 ? std::max<Index>(length, 1)
                 : members * std::max<Index>(whole_packs(length / members), 1);
  }
  lengths.erase(std::ranges::unique(lengths).begin(), lengths.end());
  return lengths;
}

void add_cases(const Request& request, const Teams& teams, Collective collective,
               std::vector<Case>& cases) {
  std::vector<int> sizes(teams.team_of.size());
  for (const int team : teams.team_of) {
    ++sizes[team];
  }
  const int team = teams.team_of.at(request.rank);
  const char* name = collective_names.at(static_cast<std::size_t>(collective));
  const std::vector<Index> lengths = lengths_for(request, collective, std::ranges::max(sizes));
  for (std::size_t index = 0; index < lengths.size(); ++index) {
    const Index words = lengths[index];
    const Round round{.team = sizes[team] > 1 ? team : -1, .make = [=](const ExchangeTools& tools) {
                        return std::make_unique<CollectiveWork>(tools, collective, words);
                      }};
    const bool is_last = index + 1 == lengths.size();
    Case& added = cases.emplace_back(
        exchange_case("nccl", fmt::format("{} {}", name, teams.words), teams.scope, words,
                      {.rounds = {round},
                       .narrows_slow_teams = collective == Collective::allreduce,
                       .next_bytes = is_last ? 0 : lengths[index + 1] * Index{sizeof(Word)}}));
    added.row.dtype = "f32";
    added.row.collective = name;
    // The other two are the halves of an allreduce.
    if (collective == Collective::allreduce || collective == Collective::all_to_all) {
      added.soak = Soaking{.weight = 10};
    }
  }
}

std::vector<Case> nccl_cases(const Request& request) {
  if (request.layout.ranks() < 2) {
    Case lone = skipped_exchange_case("nccl", "it needs two GPUs or more");
    lone.row.dtype = "f32";
    return {lone};
  }
  std::vector<Case> cases;
  for (const Teams& teams : scopes_of(request.layout)) {
    for (const Collective collective : {Collective::allreduce, Collective::allgather,
                                        Collective::reduce_scatter, Collective::all_to_all}) {
      add_cases(request, teams, collective, cases);
    }
  }
  return cases;
}

}  // namespace

std::unique_ptr<Exchange> make_allreduce(const ExchangeTools& tools, Index words) {
  return std::make_unique<CollectiveWork>(tools, Collective::allreduce, words);
}

Benchmark nccl_benchmark() {
  return {.name = "nccl",
          .summary = "four collectives inside each node, on each rail and over the whole job",
          .cases = nccl_cases,
          .takes_elements = true};
}

}  // namespace gpumuster
