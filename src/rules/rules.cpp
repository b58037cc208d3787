#include "src/rules/rules.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <regex>

namespace gpumuster {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array verdict_names{"pass",         "note", "waived", "skipped",
                                   "inconclusive", "warn", "fail"};

Verdict verdict_of(const Json& entry, const char* key = "verdict") {
  const std::string name = entry.value(key, "note");
  return static_cast<Verdict>(std::ranges::find(verdict_names, name) - verdict_names.begin());
}

Limits limits_of(const Json& entry) { return {entry.at("warn"), entry.at("fail")}; }

std::map<std::string, double> numbers_of(const Json& table) {
  std::map<std::string, double> numbers;
  for (const auto& [name, value] : table.items()) {
    if (value.is_number()) {
      numbers[name] = value;
    }
  }
  return numbers;
}

void read_causes(const Json& causes, Rules& into) {
  for (const auto& [code, entry] : causes.items()) {
    const std::string cause = entry.value("counts_as", code);
    const Json& of_finding = causes.at(cause);
    into.causes[code] = {.cause = cause,
                         .action = of_finding.at("action"),
                         .says = entry.value("says", ""),
                         .verdict = verdict_of(entry),
                         .warn_from = entry.value("warn_from", missing),
                         .fail_from = entry.value("fail_from", missing),
                         .fewest_readings = entry.value("fewest_readings", 1),
                         .wired_like = entry.value("wired_like", ""),
                         .slows = entry.value("slows", std::vector<std::string>()),
                         .shared = of_finding.value("shared", false),
                         .blames_node = of_finding.value("blames_node", false),
                         .cleared_by_reset = entry.value("cleared_by_reset", false),
                         .after_reset = verdict_of(entry, "after_reset"),
                         .read_from = entry.value("read_from", ""),
                         .shown_by = entry.value("shown_by", ""),
                         .until_gpu_starts = entry.value("until_gpu_starts", false),
                         .precedence = static_cast<int>(into.causes.size())};
    if (const auto allowed = entry.find("allowed"); allowed != entry.end()) {
      into.causes[code].allowed = {allowed->at("count"), allowed->at("seconds"),
                                   allowed->at("shortest_seconds"),
                                   allowed->value("times_reference", false)};
    }
    for (const int xid : entry.value("xids", std::vector<int>())) {
      into.xids[xid] = code;
    }
  }
}

void read_errors(const Json& all, Rules& into) {
  for (const auto& [status, entry] : all.at("statuses").items()) {
    const std::string cause = entry.at("cause");
    into.statuses[status] = {verdict_of(entry), cause, entry.value("without_gpu", cause),
                             entry.value("on_host", cause)};
  }
  const std::map<std::string, SetUpFault> set_up{
      {"never", SetUpFault::never},
      {"unless others start", SetUpFault::unless_others_start},
      {"always", SetUpFault::always}};
  for (const Json& entry : all.at("cuda_errors")) {
    for (const int code : entry.at("codes")) {
      into.cuda_errors[code] = {entry.at("cause"), entry.at("says"),
                                set_up.at(entry.value("set_up", "never"))};
    }
  }
}

void read_rates(const Json& all, Rules& into) {
  for (const auto& [resource, entry] : all.at("resources").items()) {
    into.resources[resource] = {entry.at("cause"), limits_of(entry)};
  }
  for (const auto& [part, entry] : all.at("fabric").at("limits").items()) {
    into.fabric[part] = limits_of(entry);
  }
  for (const auto& [basis, entry] : all.at("floors").items()) {
    into.floors[basis] = {entry.at("rests_on"), limits_of(entry)};
  }
}

void read_machines(const Json& all, Rules& into) {
  for (const Json& entry : all.at("models")) {
    into.models.push_back(
        {entry.at("name"), entry.at("power_limit_w"), numbers_of(entry.at("measured"))});
  }
  for (const auto& [capability, entry] : all.at("architectures").items()) {
    if (capability != "usual") {
      Figures& own = into.architectures[std::stod(capability)] = numbers_of(entry);
      own.merge(numbers_of(all.at("architectures").at("usual")));
    }
  }
  for (const Json& family : all.at("families")) {
    if (family.contains("c2c_gb_per_s")) {
      into.c2c_rates[family.at("name")] = 1e9 * family.at("c2c_gb_per_s").get<double>();
    }
  }
  const Json& future = all.at("future");
  into.future_large = std::stod(future.at("large").get<std::string>());
  into.future_small = std::stod(future.at("small").get<std::string>());
  into.large_from = 1e9 * future.at("large_from_gb_per_s").get<double>();
  into.tensor_cuts = numbers_of(all.at("tensor_cuts"));
  into.c2c_share = all.at("c2c").at("share");
  into.nvlink_step = 1e9 * all.at("nvlink_step_gb_per_s").get<double>();
  into.pairs = numbers_of(all.at("pairs"));
}

Rules read_rules() {
  const Json all = Json::parse(rules_text());
  Rules read{.actions = all.at("actions"),
             .host_memory = numbers_of(all.at("host_memory")),
             .peers = numbers_of(all.at("peers")),
             .pcie_lane_gb_per_s = numbers_of(all.at("pcie_lane_gb_per_s")),
             .bus_factors = numbers_of(all.at("bus_factors")),
             .evidence = all.at("evidence"),
             .shared_log = all.at("remarks").at("shared_log"),
             .unknown_reset = all.at("remarks").at("unknown_reset"),
             .nvlink_cards = all.at("nvlinks").at("cards"),
             .nvlink_cards_in_fours = all.at("nvlinks").at("cards_in_fours"),
             .nvlinks_built = numbers_of(all.at("nvlinks").at("built"))};
  read_causes(all.at("causes"), read);
  for (const auto& [key, entry] : all.at("clauses").items()) {
    read.clauses[key] = {entry.at("type"), entry.value("is", "") == "exactly", entry.at("says"),
                         entry.at("cause"), entry.at("unread")};
  }
  read_errors(all, read);
  read_rates(all, read);
  read_machines(all, read);
  return read;
}

}  // namespace

std::string name_of(Verdict verdict) { return verdict_names.at(static_cast<std::size_t>(verdict)); }

const Rules& rules() {
  static const Rules read = read_rules();
  return read;
}

CudaErrorRule rule_for_cuda_error(int code) {
  const auto found = rules().cuda_errors.find(code);
  return found == rules().cuda_errors.end() ? CudaErrorRule{} : found->second;
}

bool is_card(const std::string& model) {
  return std::regex_search(model, std::regex(rules().nvlink_cards));
}

bool is_bridged_in_twos(const std::string& model) {
  return is_card(model) && !std::regex_search(model, std::regex(rules().nvlink_cards_in_fours));
}

double bus_factor(const std::string& collective, double ranks) {
  return rules().bus_factors.at(collective) * (ranks - 1) / ranks;
}

}  // namespace gpumuster
