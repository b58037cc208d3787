#include "src/output/terminal.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "src/base/statistics.hpp"
#include "src/base/text.hpp"
#include "src/health/observed.hpp"
#include "src/health/suspects.hpp"
#include "src/record/team_faults.hpp"
#include "src/rules/rules.hpp"

namespace gpumuster {
namespace {

constexpr std::size_t most_lines = 20;

using Rows = std::vector<const BriefResult*>;

std::string check_text(const Rows& rows) {
  std::map<Status, std::size_t> counts;
  for (const BriefResult* row : rows) {
    ++counts[row->status];
  }
  if (counts.size() == 1) {
    return std::string(name_of(counts.begin()->first));
  }
  std::string text;
  for (const auto& [status, count] : counts) {
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count, name_of(status));
  }
  return text;
}

std::string rate_text(const CaseRow& measured, double seconds, double ranks) {
  const double operations = static_cast<double>(measured.operations) / seconds;
  const double gigabytes = static_cast<double>(measured.bytes) / seconds / 1e9;
  if (!measured.collective.empty()) {
    return fmt::format("bus {:.1f}, {:.1f} GB/s",
                       gigabytes * bus_factor(measured.collective, ranks), gigabytes);
  }
  if (measured.bytes > 0 && measured.operations == 0) {
    return gigabytes < 0.1 ? fmt::format("{:.1f} MB/s", 1000 * gigabytes)
                           : fmt::format("{:.1f} GB/s", gigabytes);
  }
  if (measured.operations == 0) {
    return "";
  }
  return measured.operation.ends_with("op")
             ? fmt::format("{:.1f} T{}/s", operations / 1e12, measured.operation)
             : fmt::format("{:.{}f} M{}/s", operations / 1e6, operations < 1e8 ? 2 : 0,
                           measured.operation);
}

std::vector<std::string> line_for(const CaseRow& measured, const Rows& rows, double peak,
                                  const Record& record) {
  std::vector<double> medians;
  const BriefResult* slowest = nullptr;
  std::map<int, double> team_sizes;
  for (const BriefResult* row : rows) {
    if (row->status == Status::ok) {
      medians.push_back(row->median);
      ++team_sizes[row->team];
      slowest = slowest == nullptr || row->median > slowest->median ? row : slowest;
    }
  }
  const std::string impl =
      measured.backend.empty() ? measured.impl : measured.impl + "/" + measured.backend;
  std::vector<std::string> line{
      measured.benchmark + (measured.variant.empty() ? "" : " " + variant_text(measured.variant)),
      impl, measured.dtype,
      measured.elements > 0 || !measured.dtype.empty() ? count_text(measured.elements) : "",
      measured.metric};
  if (slowest == nullptr) {
    line.insert(line.end(), {"-", "-", "", "", "", check_text(rows)});
    return line;
  }
  const double seconds = median(medians);
  std::vector<double> ranks;
  for (const BriefResult* row : rows) {
    if (row->status == Status::ok) {
      ranks.push_back(team_sizes[row->team]);
    }
  }
  const RankRow& rank = record.ranks.at(slowest->rank);
  const std::string gpu = measured.where == Where::gpu ? short_gpu_name(rank) : "";
  std::string of_peak;
  if (slowest->cache == Cache::fits) {
    of_peak = "cache";
  } else if (measured.memory_bound != 0 && measured.where == Where::gpu && !std::isnan(peak)) {
    of_peak = fmt::format("{:.1f}%", 100 * static_cast<double>(measured.bytes) / seconds / peak);
  }
  line.insert(line.end(), {seconds_text(seconds), seconds_text(slowest->median),
                           printable(rank.node + (gpu.empty() ? "" : " " + gpu)),
                           rate_text(measured, seconds, median(ranks)), of_peak, check_text(rows)});
  return line;
}

std::string limited(const std::vector<std::string>& lines, const char* what) {
  std::string text;
  const std::size_t hidden = lines.size() - std::min(lines.size(), most_lines);
  if (hidden > 0) {
    text = fmt::format("{} more {} are in the results file\n", hidden, what);
  }
  for (std::size_t line = hidden; line < lines.size(); ++line) {
    text += printable(lines[line]) + "\n";
  }
  return text;
}

std::string advice_for(const Outcome& outcome, Subject subject) {
  return advice_text(finding_of(symptom_of(outcome, subject), {}));
}

Subject subject_of(const RankRow& rank, const std::set<std::string>& host_phases) {
  // In a soak the phase goes on to say when it was.
  if (host_phases.contains(rank.phase.substr(0, rank.phase.find(" (cycle ")))) {
    return Subject::host;
  }
  return rank.gpu_uuid.empty() ? Subject::no_gpu : Subject::gpu;
}

/// They are printed here too, so that a file that cannot be written does not take them along.
void add_observations(const Record& record, std::vector<std::string>& lines) {
  for (const auto& [number, symptoms] : observed_symptoms(record)) {
    const ComponentRow& part = record.components.rows().at(number);
    for (const Symptom& symptom : symptoms) {
      if (symptom.verdict >= Verdict::warn) {
        const auto rank = std::ranges::find(record.ranks, part.name, &RankRow::gpu_uuid);
        const std::string name = rank == record.ranks.end() ? part.name : gpu_name(*rank);
        lines.push_back(fmt::format("seen: {} {} shows {}{}", part.node,
                                    part.kind == ComponentKind::node ? "itself" : name,
                                    symptom.sentence, advice_text(finding_of(symptom, part))));
      }
    }
  }
}

}  // namespace

std::string results_table(const Record& record) {
  std::map<std::string, std::map<int, Rows>> by_model;
  for (const BriefResult& row : record.results) {
    if (row.attempt == 1 && record.cases.at(row.case_row).headline != 0) {
      by_model[record.ranks.at(row.rank).gpu_model][row.case_row].push_back(&row);
    }
  }
  std::string text;
  for (const auto& [model, by_case] : by_model) {
    const double peak = record.ranks.at(by_case.begin()->second.front()->rank).peak_bandwidth;
    const auto ranks = std::ranges::count(record.ranks, model, &RankRow::gpu_model);
    text += fmt::format("{}: {} rank{}", model.empty() ? "No GPU" : printable(model), ranks,
                        ranks == 1 ? "" : "s");
    text +=
        std::isnan(peak) ? "\n" : fmt::format(", peak memory bandwidth {:.0f} GB/s\n", peak / 1e9);
    std::vector<std::vector<std::string>> lines{{"benchmark", "impl", "dtype", "elements", "metric",
                                                 "median", "slowest", "on", "rate", "of peak",
                                                 "check"}};
    for (const auto& [case_row, rows] : by_case) {
      lines.push_back(line_for(record.cases.at(case_row), rows, peak, record));
    }
    text += table_text(lines, "lllrlrrlrrl") + "\n";
  }
  return text;
}

std::string notes_text(const Record& record) {
  std::vector<std::string> lines;
  for (const NodeRow& node : record.nodes) {
    if (!node.untested.empty()) {
      lines.push_back(
          fmt::format("note: no rank tested these GPUs of {}: {}; start a rank for each GPU",
                      node.node, node.untested));
    }
  }
  for (const SourceRow& row : record.sources.rows()) {
    if (row.required != 0 && std::isnan(row.time)) {
      lines.push_back(fmt::format("not checked: on {}, {}",
                                  record.components.rows().at(row.component).node,
                                  unread_text(row)));
    }
  }
  for (const RankRow& rank : record.ranks) {
    if (rank.placement == "far") {
      lines.push_back(
          fmt::format("note: {} runs on cores {}, far from its GPU's cores {}; its transfers and "
                      "latencies suffer",
                      describe(rank), rank.cores, rank.gpu_cores));
    }
  }
  const auto held = std::ranges::find_if(
      record.ranks, [](const RankRow& rank) { return !rank.driver_held_by.empty(); });
  if (held != record.ranks.end() &&
      std::ranges::count(record.cases, 1, &CaseRow::fresh_process) > 0) {
    lines.push_back(
        fmt::format("note: {} on {} had already started CUDA, so the driver's start is a warm one; "
                    "for mpirun, export HWLOC_COMPONENTS=-opencl",
                    held->driver_held_by, held->node));
  }
  std::map<int, Suspect> slow_twice;
  for (const Suspect& suspect : confirmed_suspects(record)) {
    Suspect& worst = slow_twice.emplace(suspect.rank, suspect).first->second;
    worst = suspect.ratio > worst.ratio ? suspect : worst;
  }
  for (const auto& [rank, suspect] : slow_twice) {
    lines.push_back(fmt::format(
        "suspect: {} ran at {:.1f}% of the speed of GPUs of the same model in {}, measured twice; "
        "`gpumuster-analyze verdict` judges it",
        describe(record.ranks.at(rank)), 100 / suspect.ratio,
        title_of(record.cases.at(suspect.case_row))));
  }
  const auto on_host = std::ranges::find_if(record.cases, [](const CaseRow& row) {
    return row.where == Where::host && !row.backend.empty();
  });
  if (on_host != record.cases.end() &&
      !std::ranges::all_of(record.ranks, std::ranges::empty, &RankRow::gpu_uuid)) {
    lines.push_back(fmt::format(
        "note: this build's Kokkos is for the CPU ({}), so the kokkos rows say nothing of a GPU; "
        "for that, build with a Kokkos for CUDA, such as Spack's kokkos+cuda",
        on_host->backend));
  }
  if (const auto sharing = std::ranges::count(record.ranks, 1, &RankRow::shared); sharing > 0) {
    lines.push_back(
        fmt::format("note: {} ranks share GPUs, so their times are never judged", sharing));
  }
  add_observations(record, lines);
  return limited(lines, "notes");
}

std::string findings_text(const Record& record) {
  std::vector<std::string> lines;
  for (const NodeRow& node : record.nodes) {
    if (is_finding(node.status)) {
      lines.push_back(fmt::format("{}: node {}: {}{}", name_of(node.status), node.node,
                                  node.message, advice_for(outcome_of(node), Subject::no_gpu)));
    }
  }
  std::set<std::string> host_phases;
  for (const CaseRow& measured : record.cases) {
    if (measured.where == Where::host) {
      host_phases.insert(title_of(measured));
    }
  }
  std::multimap<Status, const RankRow*> by_gravity;
  for (const RankRow& rank : record.ranks) {
    if (is_finding(rank.status)) {
      by_gravity.emplace(rank.status, &rank);
    }
  }
  for (const auto& [status, rank] : by_gravity) {
    lines.push_back(fmt::format("{}: {}, in {}: {}{}", name_of(status), describe(*rank),
                                rank->phase, rank->message,
                                advice_for(outcome_of(*rank), subject_of(*rank, host_phases))));
  }
  for (const auto& [row, is_of_set_up] : team_faults_in(record)) {
    if (!is_of_set_up) {
      lines.push_back(fmt::format("{}: {}; `gpumuster-analyze verdict` names the part at fault",
                                  name_of(row->status), team_fault_text(record, *row)));
    }
  }
  if (lines.empty() && has_failing_observation(record)) {
    lines.emplace_back(
        "failed: the hardware reports a fault; `gpumuster-analyze verdict` names the part at "
        "fault");
  }
  return limited(lines, "findings");
}

std::string describe(const RankRow& rank) {
  std::string text = fmt::format("rank {}", rank.rank);
  if (!rank.node.empty()) {
    text += " on " + rank.node;
  }
  return rank.gpu_uuid.empty() ? text : fmt::format("{} {}", text, gpu_name(rank));
}

}  // namespace gpumuster
