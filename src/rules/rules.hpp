// The health rules of analysis/gpumuster/health_rules.json, which the Python package reads too.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "src/base/status.hpp"

namespace gpumuster {

/// From best to worst.
enum class Verdict : std::uint8_t { pass, note, waived, skipped, inconclusive, warn, fail };

std::string name_of(Verdict verdict);

/// How much a counter may grow: `count` in `seconds`, and in a shorter run as much as in
/// `shortest_seconds`.
struct Allowance {
  double count = 0;
  double seconds = 1;
  double shortest_seconds = 0;
  bool times_reference = false;
};

/// What an observation with this code means, and what to do about a finding with it.
struct CauseRule {
  /// The code that a finding carries. Several observations may share one.
  std::string cause;
  std::string action;
  /// With {value}, {reference}, {detail}, {seconds} and {times} to fill in.
  std::string says;
  Verdict verdict = Verdict::note;
  double warn_from = missing;
  double fail_from = missing;
  int fewest_readings = 1;
  /// If wiring can explain this: the column of a rank that says what its slot allows, or "nvlinks".
  std::string wired_like;
  std::vector<std::string> slows;
  bool shared = false;
  bool blames_node = false;
  std::optional<Allowance> allowed;
  /// Whether one that was logged before the run is history where the driver now asks for nothing.
  bool cleared_by_reset = false;
  /// What is left of it then, where that is more than a note.
  Verdict after_reset = Verdict::note;
  /// The source of evidence that gives it, unless that is the kernel's log or an event.
  std::string read_from;
  /// The source that would still show it, had there been no reset.
  std::string shown_by;
  /// Whether it is history once its GPU has started.
  bool until_gpu_starts = false;
  /// The lowest comes first where a GPU has several causes.
  int precedence = 0;
};

struct StatusRule {
  Verdict verdict = Verdict::fail;
  std::string cause;
  std::string cause_without_gpu;
  std::string cause_on_host;
};

/// When a CUDA error is the fault of the build or the job, and not of the node.
enum class SetUpFault : std::uint8_t { never, unless_others_start, always };

constexpr bool blames_set_up(SetUpFault rule, bool others_start) {
  return rule == SetUpFault::always || (rule == SetUpFault::unless_others_start && !others_start);
}

struct CudaErrorRule {
  std::string cause;
  std::string says;
  SetUpFault set_up = SetUpFault::never;
};

/// As shares: of a peer's time on top of it, or of an expected rate.
struct Limits {
  double warn = missing;
  double fail = missing;
};

struct ResourceRule {
  std::string cause;
  Limits limits;
};

struct FloorRule {
  std::string rests_on;
  Limits shares;
};

/// A key of a site file's contract.
struct ClauseRule {
  /// "pattern", "count" or "number".
  std::string type;
  /// Otherwise a higher number meets it too.
  bool is_exact = false;
  /// With {} for the values that were seen.
  std::string says;
  std::string cause;
  /// Why a node may have no value.
  std::string unread;
};

using Figures = std::map<std::string, double>;

struct ModelRule {
  /// A regular expression for the whole name.
  std::string name;
  double power_limit_w = missing;
  /// In Tflop/s, and for "memory" as a share of the peak.
  Figures measured;
};

struct Rules {
  std::map<std::string, std::string> actions;
  std::map<std::string, CauseRule> causes;
  std::map<std::string, ClauseRule> clauses;
  std::map<std::string, StatusRule> statuses;
  std::map<int, CudaErrorRule> cuda_errors;
  /// The code of each Xid's cause.
  std::map<int, std::string> xids;
  std::map<std::string, double> host_memory;
  std::map<std::string, ResourceRule> resources;
  std::map<std::string, Limits> fabric;
  std::map<std::string, FloorRule> floors;
  std::vector<ModelRule> models;
  /// By compute capability, each with the figures of "usual" where it has none.
  std::map<double, Figures> architectures;
  /// The capabilities whose figures a newer one takes, and the memory bandwidth that decides.
  double future_large = missing;
  double future_small = missing;
  double large_from = missing;
  /// For a regular expression, the share of its architecture's tensor cores that the model has.
  Figures tensor_cuts;
  /// For a regular expression, the rate of the model's NVLink-C2C.
  Figures c2c_rates;
  double c2c_share = missing;
  double nvlink_step = missing;
  Figures pairs;
  std::map<std::string, double> peers;
  std::map<std::string, double> pcie_lane_gb_per_s;
  std::map<std::string, double> bus_factors;
  /// The words for each source of evidence.
  std::map<std::string, std::string> evidence;
  /// Why a copy of a kernel log does not count.
  std::string shared_log;
  /// What is said of an Xid that may be from before a reset.
  std::string unknown_reset;
  /// Regular expressions for a part of a model's name.
  std::string nvlink_cards;
  std::string nvlink_cards_in_fours;
  std::map<std::string, double> nvlinks_built;
};

const Rules& rules();

/// Empty for a code that has no rule.
CudaErrorRule rule_for_cuda_error(int code);

/// Whether the model is a card in a slot, whose NVLinks work only through bridges.
bool is_card(const std::string& model);

/// Whether it is a card whose bridges join no more than two.
bool is_bridged_in_twos(const std::string& model);

/// Bus bandwidth over algorithm bandwidth, as nccl-tests defines them.
double bus_factor(const std::string& collective, double ranks);

/// The text of health_rules.json, which the build copies in.
const char* rules_text();

}  // namespace gpumuster
