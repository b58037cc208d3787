#include "src/topology/topology_file.hpp"

#include <fmt/ranges.h>

#include <array>
#include <fstream>
#include <sstream>

#include "src/base/errors.hpp"
#include "src/base/text.hpp"
#include "src/topology/ibnetdiscover.hpp"
#include "src/topology/topology_conf.hpp"

namespace gpumuster::topology {
namespace {

/// A full InfiniBand subnet takes about 25.
constexpr std::size_t most_mib = 64;

std::vector<std::string> lines_of(std::istream& stream) {
  std::string text;
  for (std::array<char, 1 << 16> piece{}; stream.read(piece.data(), piece.size()).gcount() > 0;) {
    text.append(piece.data(), stream.gcount());
    if (text.size() > most_mib << 20) {
      refuse("--topology: the file has over {} MiB; give only one network", most_mib);
    }
  }
  std::erase(text, '\r');
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::istringstream rest(text.erase(0, text.starts_with(byte_order_mark) ? 3 : 0));
  std::vector<std::string> lines;
  for (std::string line; std::getline(rest, line);) {
    lines.push_back(line);
  }
  return lines;
}

}  // namespace

Cabling read_cabling(std::istream& text) {
  const std::vector<std::string> lines = lines_of(text);
  Cabling cabling =
      is_of_ibnetdiscover(lines) ? read_ibnetdiscover(lines) : read_topology_conf(lines);
  if (cabling.leaves.empty()) {
    refuse(
        "--topology: the file has no host on any switch; give Slurm's topology.conf, or the output "
        "of ibnetdiscover");
  }
  return cabling;
}

Cabling read_cabling(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (std::error_code unknown; !file || is_directory(path, unknown)) {
    refuse("--topology: cannot read {}; give a file that the first node sees",
           printable(path.string()));
  }
  return read_cabling(file);
}

std::string unplaced_note(const std::vector<Identity>& nodes,
                          const std::vector<SwitchPath>& paths) {
  std::vector<std::string> unplaced;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    if (paths.at(index).empty()) {
      unplaced.push_back(printable(nodes[index].node));
    }
  }
  if (unplaced.size() == nodes.size()) {
    refuse(
        "--topology: the file has none of the job's nodes, such as {}; use the same names in both",
        unplaced.front());
  }
  // Not refused, since a node whose only port is down is not discovered.
  return unplaced.empty() ? ""
                          : fmt::format("note: --topology lacks {}, so no switch can be named\n",
                                        fmt::join(unplaced, ","));
}

}  // namespace gpumuster::topology
