#include <algorithm>

#include "src/benchmarks/benchmark.hpp"
#include "src/benchmarks/checks.hpp"
#include "src/cluster/communicator.hpp"
#include "src/locate/schedule.hpp"
#include "src/transport/message_slots.hpp"
#include "src/transport/port_driver.hpp"

namespace gpumuster {
namespace {

using network::Fabric;
using network::PortLibrary;

constexpr Index mpi_message_bytes = 1 << 22;
constexpr double soak_weight = 10;

/// A message goes back and forth between two ranks' host memory.
class PingPong final : public Workload {
 public:
  PingPong(Index bytes, int trips) : trips_(trips), outgoing_(bytes), incoming_(bytes) {
    for (Index i = 0; i < bytes; ++i) {
      outgoing_[i] = static_cast<char>(Input{}.random_word(i) | 1U);
    }
  }

  // All the work is in `combine`.
  void enqueue() override {}
  void finish() override {}
  void check() override {}

  void combine(const Communicator& pair) override {
    if (pair.size() != 2) {
      throw Unsupported("the partner has dropped out");
    }
    const int other = 1 - pair.rank();
    for (int leg = 0; leg < 2 * trips_; ++leg) {
      if (leg % 2 == pair.rank()) {
        pair.send(outgoing_, other);
      } else {
        pair.receive(incoming_, other);
      }
    }
  }

  void check_combined() override {
    if (incoming_ != outgoing_) {
      throw WrongResult("a message from the partner arrived changed");
    }
    std::ranges::fill(incoming_, 0);
  }

 private:
  int trips_;
  Bytes outgoing_;
  Bytes incoming_;
};

/// A stream between two ranks' host memory, over whatever MPI chooses. A rank has only one, so it
/// may block. An empty message ends it.
class MpiFlow final : public Flow {
 public:
  MpiFlow(const Communicator& world, int partner) : world_(world), partner_(partner) {}

  void begin(bool sends) override {
    sends_ = sends;
    has_ended_ = false;
    messages_ = 0;
  }

  void advance(bool enough) override {
    if (has_ended_) {
      return;
    }
    const std::span<char> slot = slots_.slot(sends_, 0);
    if (sends_) {
      world_.send(slot.first(enough ? 0 : slot.size()), partner_);
      has_ended_ = enough;
    } else {
      // No byte of a message is 0.
      const char first = std::exchange(slot[0], 0);
      world_.receive(slot, partner_);
      has_ended_ = slot[0] == 0;
      slot[0] = has_ended_ ? first : slot[0];
    }
    messages_ += has_ended_ ? 0 : 1;
  }

  [[nodiscard]] std::int64_t messages() const override { return messages_; }
  [[nodiscard]] bool has_ended() const override { return has_ended_; }

  std::string check() override {
    slots_.check_incoming(1);
    return "";
  }

 private:
  const Communicator& world_;
  int partner_;
  network::MessageSlots slots_{mpi_message_bytes, 1, nullptr};
  bool sends_ = false;
  bool has_ended_ = true;
  std::int64_t messages_ = 0;
};

Case link_case(const std::string& impl, const std::string& variant, Index bytes, bool has_rate) {
  return {.row = {.impl = impl,
                  .variant = variant,
                  .elements = bytes,
                  .bytes = bytes,
                  .where = Where::host,
                  .resource = Resource::network},
          .metrics = {{.name = "one_way",
                       .interval = Interval::combine,
                       .role = Role::link,
                       .has_rate = has_rate,
                       .headline = true}}};
}

Case latency_case(const Request& request, int round) {
  constexpr Index bytes = 8;
  constexpr int trips = 50;
  const Layout& layout = request.layout;
  const int node = layout.node_of.at(request.rank);
  const int other = partner_in_round(node, layout.nodes(), round);
  Case added = link_case("mpi", fmt::format("latency round {}", round + 1), bytes, false);
  added.make = [=](Device& /*device*/) { return std::make_unique<PingPong>(bytes, trips); };
  added.repeats = 2 * trips;
  added.takes_part = layout.local_rank.at(request.rank) == 0 && (other >= 0 || layout.nodes() < 2);
  added.team = std::min(node, other);
  added.partner = other >= 0 ? layout.first_rank_on.at(other) : -1;
  return added;
}

/// A row that says why there are no others.
Case untried_case(const Request& request, Case untried, const std::string& why) {
  untried.skip_reason = why;
  untried.takes_part = request.layout.local_rank.at(request.rank) == 0;
  return untried;
}

bool has_carried(const network::FlowRates& flows) {
  return std::ranges::any_of(flows, [](const auto& flow) { return flow.rate > 0; });
}

void add_port_cases(const Request& request, const PortLibrary& library, int rounds,
                    std::vector<Case>& cases) {
  const std::shared_ptr<const Fabric> fabric = request.fabric;
  const Index bytes = network::message_bytes_for(fabric->ends);
  const auto kept = std::make_shared<std::shared_ptr<network::PortDriver>>();
  const std::vector<network::Step> steps = network::schedule_for(*fabric, rounds);
  for (int number = 0; number < std::ssize(steps); ++number) {
    const network::Step& step = steps[number];
    const auto choose = [=](const Record& record) {
      const network::FlowRates flows = flow_rates_in(record, *fabric);
      // Once each adapter has been tried in vain, MPI takes over. Ports that could be opened get
      // two more partners first, since one dead port may have been in every pair so far.
      return pack(number < fabric->turns() + (flows.empty() ? 0 : 2) || has_carried(flows)
                      ? step.round(flows)
                      : network::Round());
    };
    const auto open = [=, is_last = number + 1 == std::ssize(steps)](
                          const Bytes& choice, const Communicator& world, Device* gpu,
                          const std::filesystem::path& root) -> std::optional<Flows> {
      if (number == 0) {
        *kept = std::make_shared<network::PortDriver>(*fabric, library, world, gpu, root);
      }
      const auto driver = is_last ? std::exchange(*kept, nullptr) : *kept;
      const auto round = unpack<network::Round>(choice);
      if (round.empty()) {
        return std::nullopt;
      }
      Flows flows = driver->flows_of(round);
      flows.driver = driver;
      return flows;
    };
    Case& added = cases.emplace_back(link_case(library.impl, step.name, bytes, true));
    added.streams = {choose, open, step.is_retest ? 2 : 1};
    added.row.loads_uplinks = step.loads_uplinks ? 1 : 0;
    added.stopping = {
        .most = 5, .seconds = request.by_suite(0.3, 0.5, 1.5), .warm_up_seconds = 0.1};
    added.soak = Soaking{.weight = soak_weight, .least_seconds = added.stopping->seconds};
  }
}

std::optional<Flows> mpi_flows(const Fabric& nodes, const network::Round& round,
                               const Communicator& world) {
  if (round.empty()) {
    return std::nullopt;
  }
  Flows flows;
  for (const network::Pair& pair : round) {
    for (const auto& [own, peer] : {pair, network::Pair{pair.second, pair.first}}) {
      if (const int partner = nodes.ends[peer].rank; nodes.ends[own].rank == world.rank()) {
        flows.ends.push_back({nodes.component_of(own), nodes.component_of(peer), partner,
                              own == pair.first, std::make_unique<MpiFlow>(world, partner)});
      }
    }
  }
  return flows;
}

/// Unless they were asked for by name, they run only where no port by itself has carried anything.
void add_mpi_cases(const Request& request, int rounds, std::vector<Case>& cases) {
  const std::shared_ptr<const Fabric> ports = request.fabric;
  const auto nodes = std::make_shared<const Fabric>(ports->of_whole_nodes());
  const bool is_named = request.wants_impl("mpi", false);
  for (const network::Step& step : schedule_for(*nodes, rounds, request.suite != Suite::quick)) {
    const auto choose = [=](const Record& record) {
      const bool is_needed = is_named || !has_carried(flow_rates_in(record, *ports));
      return pack(is_needed ? step.round(flow_rates_in(record, *nodes)) : network::Round());
    };
    const auto open = [=](const Bytes& choice, const Communicator& world, auto&&...) {
      return mpi_flows(*nodes, unpack<network::Round>(choice), world);
    };
    Case& added = cases.emplace_back(link_case("mpi", step.name, mpi_message_bytes, true));
    added.streams = {choose, open, step.is_retest ? 2 : 1};
    added.row.loads_uplinks = step.loads_uplinks ? 1 : 0;
    added.stopping = {.most = 5, .seconds = request.by_suite(0.05, 0.2, 0.5)};
    added.soak = Soaking{.weight = soak_weight, .least_seconds = added.stopping->seconds};
  }
}

std::vector<Case> link_cases(const Request& request) {
  const int rounds = request.by_suite(1, 3, 6);
  const std::string first = "bandwidth round 1";
  const std::vector<network::End> no_ends;
  const std::vector<network::End>& ends = request.fabric ? request.fabric->ends : no_ends;
  const PortLibrary library = network::library_for(request.impls, ends);
  const auto first_by = [&](const PortLibrary& driving) {
    return link_case(driving.impl, first, network::message_bytes_for(ends), true);
  };
  std::vector<Case> cases;
  if (request.layout.nodes() < 2 || !request.fabric) {
    cases = {latency_case(request, 0), link_case("mpi", first, mpi_message_bytes, true)};
    for (const PortLibrary& each : network::port_libraries()) {
      if (!request.fabric || request.wants_impl(each.impl, false)) {
        cases.push_back(first_by(each));
      }
    }
    for (Case& each : cases) {
      each = untried_case(request, each, "it needs two nodes or more");
    }
    return cases;
  }
  // Latency blames nothing, so it needs no second partner.
  const int latency_rounds = request.by_suite(1, 1, rounds_among(request.layout.nodes()));
  for (int round = 0; round < std::min(rounds, latency_rounds); ++round) {
    cases.push_back(latency_case(request, round));
  }
  if (library.is_built() && !ends.empty()) {
    add_port_cases(request, library, rounds, cases);
  } else if (request.wants_impl(library.impl, !ends.empty())) {
    cases.push_back(untried_case(
        request, first_by(library),
        library.is_built() ? "no two nodes have ports of the same kind; name them with --adapters"
                           : library.why_absent()));
  }
  add_mpi_cases(request, rounds, cases);
  return cases;
}

}  // namespace

Benchmark link_benchmark() {
  return {.name = "link",
          .summary = "every adapter and every switch's uplinks, in rounds of disjoint pairs",
          .cases = link_cases,
          .needs_gpu = false,
          .takes_adapters = true};
}

}  // namespace gpumuster
