// gpumuster-rounds SUITE RAILS FILE
// Runs the real plan of `link` on a network that the caller simulates, and writes its results file.
// It reads "NODE ADDRESS PATTERN" lines up to an empty one. For each round it then prints a line of
// "RAIL NODE NODE" triples, and reads two rates for each, there and back. MPI's rail is -1.
#include "src/network/rounds.hpp"

#include <algorithm>
#include <iostream>
#include <sstream>

#include "src/benchmarks/benchmark.hpp"
#include "src/output/format.hpp"

namespace gpumuster {

Benchmark link_benchmark();

namespace {

std::vector<network::RankView> read_nodes(int rails, Record& record) {
  std::vector<network::RankView> nodes;
  for (std::string line; std::getline(std::cin, line) && !line.empty();) {
    network::RankView& node = nodes.emplace_back();
    std::string address;
    std::string pattern;
    std::istringstream(line) >> node.node >> address >> pattern;
    node.switches = network::switches_in(address, pattern, node.node);
    for (int rail = 0; rail < rails; ++rail) {
      const std::string name = "mlx5_" + std::to_string(rail);
      node.ports.push_back({.name = name,
                            .link_layer = "InfiniBand",
                            .rdma_device = name + ":1",
                            .rate = 50e9,
                            .is_active = true});
    }
    const RankRow rank{.rank = static_cast<int>(record.ranks.size()), .node = node.node};
    record.ranks.push_back(rank);
    record.describe(rank);
  }
  return nodes;
}

void run_round(const Case& planned, const network::Fabric& fabric, Record& record) {
  const bool by_mpi = planned.row.impl == "mpi";
  const auto round = unpack<network::Round>(planned.streams->choose(record));
  if (round.empty()) {
    return;
  }
  for (const auto& [first, second] : round) {
    std::cout << (by_mpi ? -1 : fabric.ends[first].rail) << ' ' << fabric.ends[first].node << ' '
              << fabric.ends[second].node << ' ';
  }
  std::cout << '\n' << std::flush;
  Measured measured;
  for (const network::Pair& pair : round) {
    const int number = static_cast<int>(measured.components.size());
    for (const int end : {pair.first, pair.second}) {
      measured.components.push_back(fabric.component_of(end));
      measured.components.back().path = by_mpi ? "" : "rdma, GPU memory";
      measured.components.back().transport = by_mpi ? "" : "rdma";
    }
    for (const bool is_there : {true, false}) {
      double rate = 0;
      std::cin >> rate;
      measured.results.push_back(
          {.rank = fabric.ends[is_there ? pair.second : pair.first].rank,
           .case_row = static_cast<int>(record.cases.size()) - 1,
           .attempt = planned.streams->attempt,
           .status = rate > 0 ? Status::ok : Status::skipped,
           .median = rate > 0 ? static_cast<double>(planned.row.bytes) / rate : missing,
           .answer = rate > 0 ? 1.0 : 0.0,
           .component = number + (is_there ? 1 : 0),
           .peer = number + (is_there ? 0 : 1)});
    }
  }
  record.add(std::move(measured));
}

void run(const std::string& suite, int rails, const std::string& path) {
  Record record{.complete = true};
  const std::vector<network::RankView> nodes = read_nodes(rails, record);
  Request request;
  request.suite = suite == "quick" ? Suite::quick : Suite::standard;
  request.layout = Layout::of([&] {
    std::vector<std::string> names;
    std::ranges::transform(nodes, std::back_inserter(names), &network::RankView::node);
    return names;
  }());
  request.fabric = std::make_shared<network::Fabric>(find_fabric(nodes, {}, record));
  const network::Fabric whole_nodes = request.fabric->of_whole_nodes();
  for (Case& planned : link_benchmark().cases(request)) {
    planned.row.benchmark = "link";
    record.cases.push_back(planned.rows().front());
    if (planned.streams) {
      run_round(planned, planned.row.impl == "mpi" ? whole_nodes : *request.fabric, record);
    }
  }
  write_record(record, path);
}

}  // namespace
}  // namespace gpumuster

int main(int count, char** arguments) try {
  if (count != 4) {
    throw std::runtime_error("usage: gpumuster-rounds SUITE RAILS FILE");
  }
  std::ios::sync_with_stdio(false);
  gpumuster::run(arguments[1], std::stoi(arguments[2]), arguments[3]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
