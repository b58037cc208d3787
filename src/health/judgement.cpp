#include "src/health/judgement.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "src/base/statistics.hpp"
#include "src/health/observed.hpp"
#include "src/health/odd_bits.hpp"
#include "src/health/peer_copies.hpp"
#include "src/health/waivers.hpp"

namespace gpumuster {
namespace {

bool is_flagged(Verdict verdict) { return verdict > Verdict::skipped; }

/// The median over the GPUs of that model.
template <class Value>
double usual(const Record& record, const RankRow& gpu, Value value_of) {
  std::vector<double> values;
  for (const RankRow& rank : record.ranks) {
    if (rank.gpu_model == gpu.gpu_model && !std::isnan(value_of(rank))) {
      values.push_back(value_of(rank));
    }
  }
  return median(values);
}

/// What is no fault by itself, but would explain a slow GPU.
std::vector<Symptom> differences_from_peers(const Record& record, const RankRow& gpu) {
  std::vector<Symptom> symptoms;
  const double limit = usual(record, gpu, [](const RankRow& rank) { return rank.power_limit_w; });
  if (gpu.power_limit_w < limit) {
    symptoms.push_back(
        {Verdict::pass, "power-limit",
         phrase_of({.cause = "power-limit", .value = gpu.power_limit_w, .reference = limit})});
  }
  const auto heat = [&](const RankRow& rank) {
    return highest_reading(record, rank.rank, &EvidenceRow::temperature_c);
  };
  if (const double degrees = usual(record, gpu, heat);
      heat(gpu) >= degrees + rules().peers.at("hotter_by_degrees")) {
    symptoms.push_back({Verdict::pass, "hotter",
                        phrase_of({.cause = "hotter", .value = heat(gpu), .reference = degrees})});
  } else if (heat(gpu) >= rules().causes.at("thermal-cap").fail_from) {
    symptoms.push_back({Verdict::pass, "hot", phrase_of({.cause = "hot", .value = heat(gpu)})});
  }
  return symptoms;
}

int precedence_of(const Symptom& symptom) { return rules().causes.at(symptom.code).precedence; }

Symptom slowness(const Rate& rate, std::vector<Symptom> seen) {
  const std::string resource(name_of(rate.resource));
  std::erase_if(seen, [&](const Symptom& symptom) {
    return std::ranges::count(rules().causes.at(symptom.code).slows, resource) == 0;
  });
  if (seen.empty()) {
    return {rate.verdict, rules().resources.at(resource).cause, rate.sentence};
  }
  const Symptom& likeliest = *std::ranges::min_element(seen, {}, precedence_of);
  return {rate.verdict, likeliest.code, rate.sentence + "; likely cause: " + likeliest.sentence};
}

/// One ruling: the gravest symptom gives the cause, and the message has them all.
Symptom joined(std::vector<Symptom> symptoms) {
  std::ranges::stable_sort(symptoms, {}, [](const Symptom& symptom) {
    return std::pair(-static_cast<int>(symptom.verdict), precedence_of(symptom));
  });
  Symptom first = symptoms.front();
  for (const Symptom& symptom : symptoms) {
    if (first.sentence.find(symptom.sentence) == std::string::npos) {
      first.sentence += "; " + symptom.sentence;
    }
  }
  return first;
}

std::string pass_text(const std::vector<Rate>& rates, const std::vector<Symptom>& notes,
                      bool has_readings) {
  std::vector<std::string> parts;
  std::ranges::transform(rates, std::back_inserter(parts), &Rate::sentence);
  double margin = missing;
  for (const Rate& rate : rates) {
    if (rate.resource == Resource::compute || rate.resource == Resource::memory) {
      margin = std::fmax(margin, 1 - rate.expected.floors.fail / rate.value);
    }
  }
  if (margin > 0) {
    parts.push_back(fmt::format("{:.0f}% slower in memory or compute would have failed",
                                std::ceil(100 * margin)));
  }
  for (const Symptom& note : notes) {
    if (note.verdict == Verdict::note) {
      parts.push_back("note: " + note.sentence);
    }
  }
  if (!has_readings) {
    parts.emplace_back("link, clocks and ECC not read, for want of NVML");
  }
  return fmt::format("{}", fmt::join(parts, "; "));
}

/// Gives those of a component's symptoms that are not waived.
using Counted = std::function<std::vector<Symptom>(std::vector<Symptom>, const ComponentRow&)>;

Symptom judge_gpu(const Record& record, const RankRow& gpu, const std::vector<Rate>& rates,
                  const std::vector<Symptom>& observed, const Counted& counted,
                  std::vector<Symptom>& of_node) {
  if (gpu.status == Status::skipped) {
    // An Xid or a memory error needs no idle GPU to be believed.
    std::vector<Symptom> logged;
    std::ranges::copy_if(observed, std::back_inserter(logged), is_flagged, &Symptom::verdict);
    logged = counted(logged, gpu_of(gpu));
    return logged.empty() ? Symptom{Verdict::skipped, "other-process", gpu.message}
                          : joined(logged);
  }
  std::vector<Symptom> seen = differences_from_peers(record, gpu);
  seen.insert(seen.end(), observed.begin(), observed.end());
  std::vector<Symptom> symptoms;
  bool disturbed = false;
  for (const Rate& rate : rates) {
    if (!is_flagged(rate.verdict)) {
      continue;
    }
    Symptom symptom = slowness(rate, seen);
    if (symptom.code == "other-process") {
      // Unlike a run, a check does not own its GPUs: a job may start on them at any time.
      disturbed = true;
    } else if (rules().causes.at(symptom.code).blames_node) {
      symptom.sentence =
          fmt::format("the host's path to {} is slow: {}", gpu_name(gpu), symptom.sentence);
      of_node.push_back(symptom);
    } else {
      symptoms.push_back(symptom);
    }
  }
  std::ranges::copy_if(observed, std::back_inserter(symptoms), is_flagged, &Symptom::verdict);
  if (is_finding(gpu.status)) {
    symptoms.push_back(symptom_of(
        {gpu.status, fmt::format("{}: {}", name_of(gpu.status), gpu.message), gpu.cuda_error},
        Subject::gpu));
  }
  if (const std::vector<Symptom> own = counted(symptoms, gpu_of(gpu)); !own.empty()) {
    return joined(own);
  }
  if (!symptoms.empty()) {
    return {Verdict::waived, "", "all that speaks against it is waived"};
  }
  if (disturbed) {
    return {Verdict::skipped, "other-process", "another process started on it during the check"};
  }
  const bool has_readings = record.highest_readings.contains(gpu.rank);
  return {Verdict::pass, "", pass_text(rates, observed, has_readings)};
}

/// Adds those of a GPU to its `observed` symptoms, and gives the node's. What GPUs show of their
/// links explains slow copies, as in analysis/gpumuster/checks/gpu_links/shortfall.py.
std::vector<CopyFault> blame_gpus(const Record& record, const std::vector<CopyFault>& faults,
                                  std::map<std::string, std::vector<Symptom>>& observed) {
  std::vector<CopyFault> of_node;
  const std::map<std::string, std::vector<Symptom>> seen = observed;
  for (const CopyFault& fault : faults) {
    bool is_explained = false;
    for (const int rank : fault.ranks) {
      const std::string& uuid = record.ranks.at(rank).gpu_uuid;
      const Rate slow{.resource = Resource::gpu_link,
                      .verdict = fault.symptom.verdict,
                      .sentence = fault.symptom.sentence};
      const Symptom own =
          fault.excess > 0 && seen.contains(uuid) ? slowness(slow, seen.at(uuid)) : fault.symptom;
      if (rank == fault.rank || own.sentence != slow.sentence) {
        observed[uuid].push_back(own);
        is_explained = true;
      }
    }
    if (!is_explained) {
      of_node.push_back(fault);
    }
  }
  return of_node;
}

/// A node can have unrelated faults, each with its own action.
std::vector<Finding> by_cause(const std::vector<Symptom>& symptoms, const ComponentRow& node) {
  std::map<std::string, std::vector<Symptom>> alike;
  for (const Symptom& symptom : symptoms) {
    const CauseRule& rule = rules().causes.at(symptom.code);
    alike[rule.blames_node ? rule.cause : ""].push_back(symptom);
  }
  std::vector<Finding> findings;
  findings.reserve(alike.size());
  for (const auto& [cause, own] : alike) {
    findings.push_back(finding_of(joined(own), node));
  }
  return findings;
}

std::vector<Finding> grouped(const std::vector<GpuHealth>& gpus, const ComponentRow& node) {
  std::map<std::string, std::vector<Finding>> with_cause;
  for (const GpuHealth& gpu : gpus) {
    if (is_flagged(gpu.ruling.verdict)) {
      with_cause[gpu.ruling.cause].push_back(gpu.ruling);
    }
  }
  std::vector<Finding> findings;
  for (const auto& [cause, alike] : with_cause) {
    if (alike.size() == 1 || (!rules().causes.at(cause).shared && alike.size() < gpus.size())) {
      findings.insert(findings.end(), alike.begin(), alike.end());
      continue;
    }
    Finding& all = findings.emplace_back(*std::ranges::max_element(alike, {}, &Finding::verdict));
    all.message =
        fmt::format("{} GPUs, such as {}: {}", alike.size(), all.component.name, all.message);
    all.component = node;
  }
  return findings;
}

std::vector<std::string> unread_in(const Record& record) {
  std::vector<std::string> all;
  for (const SourceRow& row : record.sources.rows()) {
    const ComponentRow& part = record.components.rows().at(row.component);
    const bool is_port = part.kind == ComponentKind::port;
    if (std::isnan(row.time) &&
        (!is_port || part.used_for == for_jobs || row.source == "port-state")) {
      const std::string text = (is_port ? part.name + ": " : "") + unread_text(row);
      if (std::ranges::count(all, text) == 0) {
        all.push_back(text);
      }
    }
  }
  return all;
}

/// A power limit under the default is no oddity where the site file asks for it.
void excuse_meant_limit(const std::vector<Clause>& clauses, std::vector<Symptom>& symptoms) {
  const bool is_meant = std::ranges::any_of(clauses, [](const Clause& clause) {
    return clause.key == "power_limit_w" && clause.outcome == Fulfilment::met;
  });
  for (Symptom& symptom : symptoms) {
    if (is_meant && symptom.code == "low-power-limit") {
      symptom.verdict = Verdict::pass;
    }
  }
}

/// Adds what the node's own status says, such as that it lacks a GPU.
void add_lacking(const Finding& lacking, std::vector<Finding>& of_node) {
  // The log may have named the GPU that the node lacks.
  const auto named = std::ranges::find(of_node, lacking.cause, &Finding::cause);
  if (named == of_node.end()) {
    of_node.push_back(lacking);
  } else {
    named->message += "; " + lacking.message;
  }
}

}  // namespace

NodeHealth judge_node(const Record& record, const Site& site) {
  const NodeRow& row = record.nodes.at(0);
  const ComponentRow node{.name = row.node, .node = row.node};
  std::map<std::string, std::vector<Symptom>> observed;
  NodeHealth health{.clauses = judge_clauses(record, site)};
  std::vector<Symptom> of_node = symptoms_of(health.clauses);
  const Counted counted = [&](std::vector<Symptom> symptoms, const ComponentRow& component) {
    return without_waived(std::move(symptoms), component, site, health.waived);
  };
  for (const auto& [number, symptoms] : observed_symptoms(record)) {
    const ComponentRow& component = record.components.rows().at(number);
    if (std::ranges::count(record.ranks, component.name, &RankRow::gpu_uuid) > 0) {
      excuse_meant_limit(health.clauses, observed[component.name] = symptoms);
      continue;
    }
    std::vector<Symptom> flagged;
    std::ranges::copy_if(symptoms, std::back_inserter(flagged), is_flagged, &Symptom::verdict);
    std::ranges::move(by_cause(counted(flagged, component), component),
                      std::back_inserter(health.of_node));
  }
  for (const auto& [rank, symptom] : odd_bit_symptoms(record)) {
    observed[record.ranks.at(rank).gpu_uuid].push_back(symptom);
  }
  const CopyHealth copies = judge_peer_copies(record);
  for (const CopyFault& fault : blame_gpus(record, copies.faults, observed)) {
    of_node.push_back(fault.symptom);
  }
  std::vector<std::vector<Rate>> rates = judge_rates(record);
  std::vector<std::vector<Rate>> judged = slower_than_peers(record);
  for (const RankRow& gpu : record.ranks) {
    std::ranges::copy(rates.at(gpu.rank), std::back_inserter(judged.at(gpu.rank)));
    if (const auto copy = copies.best.find(gpu.rank); copy != copies.best.end()) {
      rates.at(gpu.rank).push_back(copy->second);
      // A slow one has been traced to its cause.
      judged.at(gpu.rank).emplace_back(copy->second).verdict = Verdict::pass;
    }
    const Symptom ruling =
        judge_gpu(record, gpu, judged.at(gpu.rank), observed[gpu.gpu_uuid], counted, of_node);
    health.gpus.push_back({finding_of(ruling, gpu_of(gpu)), rates.at(gpu.rank)});
  }
  std::ranges::move(by_cause(counted(of_node, node), node), std::back_inserter(health.of_node));
  if (is_finding(row.status)) {
    for (const Symptom& own : counted({symptom_of(outcome_of(row), Subject::no_gpu)}, node)) {
      add_lacking(finding_of(own, node), health.of_node);
    }
  }

  health.not_checked = unread_in(record);
  health.findings = grouped(health.gpus, node);
  health.findings.insert(health.findings.end(), health.of_node.begin(), health.of_node.end());
  std::ranges::stable_sort(health.findings, std::greater(), &Finding::verdict);
  const auto is_skipped = [](const GpuHealth& gpu) {
    return gpu.ruling.verdict == Verdict::skipped;
  };
  if (!health.findings.empty()) {
    health.verdict = health.findings.front().verdict;
  } else if (std::ranges::all_of(health.gpus, is_skipped)) {
    health.verdict = Verdict::skipped;
  }
  return health;
}

}  // namespace gpumuster
