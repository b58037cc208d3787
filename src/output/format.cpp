#include "src/output/format.hpp"

#include <type_traits>
#include <utility>

#include "src/hdf5/writer.hpp"

namespace gpumuster {
namespace {

template <class T>
auto cell(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return name_of(value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    return value.c_str();
  } else {
    return value;
  }
}

template <class Row, class Member>
auto cells_of(const std::vector<Row>& rows, Member member) {
  std::vector<decltype(cell(rows.front().*member))> cells;
  cells.reserve(rows.size());
  for (const Row& row : rows) {
    cells.push_back(cell(row.*member));
  }
  return cells;
}

/// A table whose rows can change. Only the columns that have changed are written.
template <class Row>
void update_table(hdf5::Writer& writer, const std::string& table, const std::vector<Row>& rows,
                  Written& written) {
  Row::fields([&](const char* column, auto member) {
    Bytes bytes;
    for (const Row& row : rows) {
      pack_onto(bytes, row.*member);
    }
    const std::size_t hash = std::hash<std::string_view>()({bytes.data(), bytes.size()});
    const auto [known, is_new] = written.hashes.try_emplace(table + "/" + column, hash);
    if (std::exchange(known->second, hash) != hash || is_new) {
      writer.column(known->first, cells_of(rows, member));
    }
  });
}

template <class Row>
void write_columns(hdf5::Writer& writer, const std::string& table, const std::vector<Row>& rows,
                   hdf5::Placement at) {
  Row::fields([&](const char* column, auto member) {
    writer.column(table + "/" + column, cells_of(rows, member), at);
  });
}

/// Calls `write(rows, placement)` for each piece of a table from row `done` on.
template <class Row, class Write>
void extend_table(const SpooledTable<Row>& table, std::size_t& done, Write write) {
  // A short table is written anew each time, in one piece that wastes no room.
  const std::size_t chunk_rows = table.is_all_in_memory() ? 0 : table.piece_rows;
  std::size_t first = done < table.piece_rows ? 0 : done;
  do {
    std::vector<Row> rows = table.rows_from(first);
    const std::size_t count = rows.size();
    write(rows, hdf5::Placement{chunk_rows, first});
    first += count;
  } while (first < table.size());
  done = first;
}

}  // namespace

bool Written::is_worth_updating(const Record& record) const {
  // Under this, a new file costs hardly more than a sync.
  constexpr std::size_t fewest_samples = 1 << 22;
  return samples >= fewest_samples && excused == record.excused.size();
}

Written write_record(const Record& record, const std::filesystem::path& path, Written written) {
  using Mode = hdf5::Writer::Mode;
  hdf5::Writer writer(path, written.hashes.empty() ? Mode::create : Mode::update);
  writer.attribute("format", "gpumuster");
  writer.attribute("format_version", format_version);
  writer.attribute("complete", record.complete ? 1 : 0);
  for (const auto& [name, value] : record.provenance) {
    writer.attribute(name, value);
  }
  update_table(writer, "ranks", record.ranks, written);
  update_table(writer, "nodes", record.nodes, written);
  update_table(writer, "cases", record.cases, written);
  update_table(writer, "components", record.components.rows(), written);
  update_table(writer, "observations", record.observations(), written);
  update_table(writer, "sources", record.sources.rows(), written);
  extend_table(record.spooled.results, written.results, [&](auto& rows, hdf5::Placement at) {
    for (std::size_t row = 0; row < rows.size(); ++row) {
      if (record.excused.contains(at.first + row)) {
        rows[row].status = Status::skipped;
      }
    }
    write_columns(writer, "results", rows, at);
  });
  extend_table(record.spooled.evidence, written.evidence, [&](auto& rows, hdf5::Placement at) {
    write_columns(writer, "evidence", rows, at);
  });
  extend_table(record.spooled.samples, written.samples,
               [&](auto& rows, hdf5::Placement at) { writer.column("samples/value", rows, at); });
  writer.close();
  written.excused = record.excused.size();
  return written;
}

}  // namespace gpumuster
