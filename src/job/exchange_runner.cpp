#include "src/job/exchange_runner.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <thread>
#include <utility>

#include "src/base/streams.hpp"
#include "src/base/text.hpp"
#include "src/benchmarks/plan.hpp"
#include "src/cluster/agreement.hpp"
#include "src/device/diagnosis.hpp"
#include "src/job/provenance.hpp"
#include "src/rules/rules.hpp"

namespace gpumuster {
namespace {

/// Of the deadline, how long a rank waits in NCCL. By default that outlasts the 30 s after which
/// NCCL itself reports a dead InfiniBand path, and leaves time to close the team.
constexpr double patience_share = 0.4;

template <class T>
std::vector<T> on_all(const Communicator& team, const T& own) {
  return from_first_rank(team, gather_values(team, own));
}

std::string series_of(const CaseRow& row) { return row.benchmark + " " + row.variant; }

}  // namespace

struct ExchangeRunner::Report {
  int team = -1;
  Status status = Status::ok;
  double seconds = missing;

  static void fields(auto&& visit) {
    visit("team", &Report::team);
    visit("status", &Report::status);
    visit("seconds", &Report::seconds);
  }
};

std::vector<std::size_t> exchanges_in_order(const std::vector<Case>& plan) {
  std::vector<std::size_t> order;
  for (std::size_t index = 0; index < plan.size(); ++index) {
    if (plan[index].exchange) {
      order.push_back(index);
    }
  }
  std::ranges::stable_sort(order, {}, [&](std::size_t index) {
    constexpr std::array scopes{scope::pair, scope::node, scope::rail, scope::job};
    const CaseRow& row = plan[index].row;
    // A plain collective first, since it has least else that can go wrong.
    return std::tuple(std::ranges::find(scopes, row.scope) - scopes.begin(), row.collective.empty(),
                      row.team_size);
  });
  return order;
}

ExchangeRunner::ExchangeRunner(Job& job, const RankSetup& setup, const Environment& environment,
                               Lent lent, Suite suite, double deadline)
    : job_(job),
      setup_(setup),
      environment_(environment),
      lent_(std::move(lent)),
      suite_(suite),
      deadline_(deadline) {
  const Communicator& world = job.world();
  job.begin("getting ready for work between GPUs", {}, rest_after_memory_test);
  std::this_thread::sleep_for(std::chrono::duration<double>(rest_after_memory_test));
  const int node = setup.layout.node_of[world.rank()];
  places_ = gather_values(world, GpuPlace{node, setup.row.gpu_model, setup.row.pci_address});
  const Communicator neighbours = world.split(node).value();
  const std::vector<int> ranks = on_all(neighbours, world.rank());
  // NVML would hang on a GPU that does.
  const std::vector<std::string> uuids =
      on_all(neighbours, setup.outcome.status == Status::timeout ? "" : setup.row.gpu_uuid);
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    uuids_on_node_[ranks[index]] = uuids[index];
  }
  any_gpu_is_shared_ = world.max(setup.sharers) > 1;
  job_has_one_host_ =
      world.max(from_first_rank(world, setup.row.hostname) == setup.row.hostname ? 0 : 1) == 0;
}

void ExchangeRunner::close() {
  job_.begin("closing NCCL");
  if (nccl_) {
    nccl_->close();
  }
}

Ending ExchangeRunner::set_up(const Round& round, const std::string& skip_reason,
                              std::unique_ptr<Exchange>& work) {
  if (!setup_.outcome.ok()) {
    return {setup_.outcome, false};
  }
  if (!left_out_.empty() || !skip_reason.empty()) {
    return {{Status::skipped, left_out_.empty() ? skip_reason : left_out_}, false};
  }
  const auto path_to = [this](int rank, bool is_peer_to_peer) {
    return path_of(route_to(rank), is_peer_to_peer);
  };
  const Outcome outcome = attempt([&] {
    Device& gpu = *lent_.gpu;
    gpu.synchronize();
    if (!tools_) {
      links_ = environment_.open_links(gpu);
      nccl_.emplace(NcclSettings{environment_.nccl_library, setup_.row.rank, setup_.sharers > 1,
                                 job_has_one_host_},
                    NcclStream{links_->stream(), [this] { return links_->is_idle(); }},
                    job_.world(), patience_share * deadline_);
      tools_.emplace(ExchangeTools{gpu, *links_, *nccl_, path_to, setup_.row.rank});
    }
    work = round.make(*tools_);
  });
  return {outcome, false};
}

const GpuRoute& ExchangeRunner::route_to(int rank) {
  if (!routes_.contains(rank)) {
    routes_[rank] = route_between(environment_.evidence.nvml_library,
                                  uuids_on_node_.at(setup_.row.rank), uuids_on_node_.at(rank));
  }
  return routes_[rank];
}

bool ExchangeRunner::takes_part_in(const Round& round) {
  return round.team >= 0 && (!round.is_needed || round.is_needed()) &&
         (round.partner < 0 ||
          round.step == (route_to(round.partner).has_nvlink ? 0 : round.own_step));
}

bool ExchangeRunner::sits_out(const Round& round, const ResultRow& prototype) {
  // A team that hangs in every cycle would keep all other ranks waiting.
  constexpr int most_faulty_cycles = 3;
  return has_left_soak_ || !left_out_.empty() ||
         faulty_cycles_[{prototype.case_row, round.partner}] >= most_faulty_cycles;
}

void ExchangeRunner::report_nccl(const Case& measured, Measured& rows) {
  if (!nccl_) {
    return;
  }
  if (nccl_->cannot_bind_nvls() && measured.row.scope == scope::node &&
      !std::exchange(has_reported_nvls_, true)) {
    lent_.keep({.cause = "nvls-failed", .source = "nccl"});
  }
  if (!nccl_->why_absent().empty() && !std::exchange(has_reported_absence_, true)) {
    rows.sources.push_back(source_state(node_of(setup_.row), "nccl", false, nccl_->why_absent()));
    // It is there to test the links between GPUs.
    rows.sources.back().row.required = job_.world().size() > 1 && !any_gpu_is_shared_ ? 1 : 0;
  }
}

/// A communicator's members close it together, so all close theirs when any team has changed.
void ExchangeRunner::reuse_or_close_nccl(const Team& members) {
  if (job_.world().max(members == members_ ? 0 : 1) != 0 && nccl_) {
    nccl_->close();
  }
  members_ = members;
}

std::vector<Trial> ExchangeRunner::run_round(const Case& measured, const Round& round,
                                             ResultRow prototype, const std::string& skip_reason) {
  const Communicator& world = job_.world();
  const bool takes_part =
      takes_part_in(round) && !(measured.is_of_soak() && sits_out(round, prototype));
  if (world.max(takes_part ? 1 : 0) == 0) {
    return {};
  }
  job_.begin(title_of(measured.row),
             {prototype.case_row, static_cast<int>(measured.metrics.size()), prototype.attempt});
  prototype.rank = world.rank();
  prototype.started = lent_.clock();

  std::unique_ptr<Exchange> work;
  Ending ending = takes_part ? set_up(round, skip_reason, work) : Ending{};
  const std::optional<Communicator> team = world.split(work ? round.team : -1);
  const Team members = team ? on_all(*team, world.rank()) : Team();
  // Where all sit out, as for a size that is too large, the next case can still use their teams.
  if (world.max(team ? 1 : 0) != 0) {
    reuse_or_close_nccl(members);
  }

  Measured rows;
  Measurement measurement(measured);
  if (team && team->size() == 1 && !measured.exchange->works_alone) {
    ending.outcome = {Status::skipped, "the rest of its group has dropped out"};
  }
  if (team && ending.outcome.ok()) {
    // Narrowing down is as brief in a soak as before it.
    const bool is_brief = measured.is_of_soak() && prototype.attempt > 1;
    StoppingRule rule =
        is_brief ? stopping_rule(suite_, deadline_) : stopping_rule(measured, suite_, deadline_);
    // These times depend on the slowest of many, and seldom settle.
    rule.most = std::min(rule.most, rule.trusted);
    lent_.watch(
        [&] { ending = measure_exchange(measured, *work, *tools_, *team, rule, measurement); },
        prototype.case_row, rows);
  } else {
    measurement.fail(ending.outcome);
  }

  const bool is_own_fault = !ending.is_of_team && is_finding(ending.outcome.status);
  if (is_own_fault) {
    left_out_ = fmt::format("it failed in {}", title_of(measured.row));
  }
  if (measured.is_of_soak() && prototype.attempt == 1 && is_finding(ending.outcome.status)) {
    ++faulty_cycles_[{prototype.case_row, round.partner}];
  }
  prototype.team = team && ending.is_of_team ? members.front() : -1;
  prototype.path = ending.path;
  prototype.ended = lent_.clock();
  if (round.has_row || is_own_fault) {
    Measured own = measurement.rows(prototype);
    rows.results = std::move(own.results);
    rows.samples = std::move(own.samples);
    for (ResultRow& row : rows.results) {
      row.partner = round.partner;
    }
  }
  report_nccl(measured, rows);
  job_.hold(rows);

  if (team) {
    if (!ending.outcome.ok()) {
      nccl_->close();
    }
    work->leave();
    team->barrier();
    work.reset();
  }
  job_.submit(rows);

  std::map<int, Trial> trials;
  const std::vector<Report> reports =
      gather_values(world, Report{prototype.team, ending.outcome.status, ending.seconds});
  for (int rank = 0; rank < std::ssize(reports); ++rank) {
    if (const Report& report = reports[rank]; report.team >= 0) {
      Trial& trial = trials[report.team];
      trial.team.push_back(rank);
      trial.is_faulty = is_finding(report.status);
      trial.seconds = std::fmax(trial.seconds, report.seconds);
    }
  }
  std::vector<Trial> ended;
  for (const auto& [first_rank, trial] : trials) {
    if (trial.is_faulty || trial.seconds > 0) {
      ended.push_back(trial);
    }
  }
  return ended;
}

bool ExchangeRunner::stops_growing(const Case& measured, const std::vector<Trial>& trials) {
  double slowest = 0;
  for (const Trial& trial : trials) {
    slowest = std::fmax(slowest, trial.seconds);
  }
  // A shorter message's time is mostly latency, and says little of a longer one's.
  constexpr Index shortest_bytes = 1'000'000;
  const double expected = from_first_rank(job_.world(), slowest) *
                          static_cast<double>(measured.exchange->next_bytes) /
                          static_cast<double>(measured.row.bytes);
  const double allowed = deadline_ / (suite_ == Suite::quick ? 120 : 30);
  if (measured.row.bytes < shortest_bytes || expected <= allowed) {
    return false;
  }
  too_long_[series_of(measured.row)] = fmt::format(
      "one call would take over {:.2f} s on these links; a longer --deadline allows it", allowed);
  return true;
}

void ExchangeRunner::narrow_down(const Case& measured, int first_case,
                                 const std::vector<Trial>& first, bool judges_speed) {
  const Communicator& world = job_.world();
  const auto has_fault = [&](const std::vector<Trial>& trials) {
    return from_first_rank(world, std::ranges::any_of(trials, &Trial::is_faulty));
  };
  std::vector<Trial> trials = first;
  int attempt = 2;
  if (has_fault(trials)) {
    attempt = try_smaller_teams(measured, first_case, trials, missing, attempt);
    if (!judges_speed) {
      return;
    }
    // Without the ranks at fault, which would hide a slow one.
    trials = run_round(measured, measured.exchange->rounds.front(),
                       {.case_row = first_case, .attempt = attempt++}, "");
  }
  if (judges_speed && !has_fault(trials)) {
    const Limits& limits = rules().resources.at(std::string(name_of(measured.row.resource))).limits;
    try_smaller_teams(measured, first_case, trials, limits.warn, attempt);
  }
}

int ExchangeRunner::try_smaller_teams(const Case& measured, int first_case,
                                      const std::vector<Trial>& first, double slow_share,
                                      int attempt) {
  const Communicator& world = job_.world();
  // Rank 0 alone has the results, and so chooses the teams.
  Narrowing narrowing(places_, first, slow_share);
  for (;; ++attempt) {
    const std::vector<Team> teams = from_first_rank(world, narrowing.next_round());
    if (teams.empty()) {
      break;
    }
    if (attempt == 2 && world.rank() == 0 && !measured.is_of_soak()) {
      print_to_stderr(fmt::format("trying smaller groups of GPUs in {}\n", title_of(measured.row)),
                      0);
    }
    Round round = measured.exchange->rounds.front();
    round.team = -1;
    for (const Team& team : teams) {
      round.team = std::ranges::binary_search(team, world.rank()) ? team.front() : round.team;
    }
    const std::vector<Trial> trials =
        run_round(measured, round, {.case_row = first_case, .attempt = attempt}, "");
    for (const Team& team : world.rank() == 0 ? teams : std::vector<Team>()) {
      // A team that has lost a member says nothing, and is not asked for again.
      const auto trial = std::ranges::find(trials, team, &Trial::team);
      narrowing.add(trial != trials.end() ? *trial : Trial{team});
    }
  }
  const std::set<int> accused = narrowing.accused();
  if (std::ranges::binary_search(from_first_rank(world, Team(accused.begin(), accused.end())),
                                 world.rank())) {
    left_out_ = fmt::format("it is left out since the fault in {}", title_of(measured.row));
  }
  return attempt;
}

int ExchangeRunner::run(const Case& measured, int first_case) {
  const ExchangePlan& plan = *measured.exchange;
  const std::string skip_reason = too_long_[series_of(measured.row)];
  std::vector<Trial> trials;
  int rounds_run = 0;
  for (const Round& round : plan.rounds) {
    trials = run_round(measured, round, {.case_row = first_case}, skip_reason);
    rounds_run += trials.empty() ? 0 : 1;
  }
  if (measured.row.scope != scope::pair) {
    const bool is_largest = plan.next_bytes == 0 || stops_growing(measured, trials);
    narrow_down(measured, first_case, trials,
                plan.narrows_slow_teams && is_largest && !any_gpu_is_shared_);
  }
  if (nccl_ && !nccl_->version().empty() && !std::exchange(has_recorded_nccl_, true)) {
    job_.edit([&](Record& record) {
      record.provenance.emplace_back("nccl_version", nccl_->version());
      enter_libraries(record.provenance, record.cases);
    });
  }
  return from_first_rank(job_.world(), rounds_run);
}

}  // namespace gpumuster
