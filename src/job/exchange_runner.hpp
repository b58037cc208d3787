#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "src/evidence/driver/gpu_route.hpp"
#include "src/job/rank_setup.hpp"
#include "src/locate/narrowing.hpp"
#include "src/timing/exchange_harness.hpp"

namespace gpumuster {

/// Seconds. Freeing the memory test's memory slows the copy engines for a moment.
constexpr double rest_after_memory_test = 0.5;

/// The numbers of the plan's cases between GPUs, from the nearest to the farthest. So a fault is
/// found in the smallest teams that show it, and a team's NCCL communicator serves many cases.
std::vector<std::size_t> exchanges_in_order(const std::vector<Case>& plan);

/// Runs the cases between GPUs, with a phase for each round, and narrows bad teams down.
/// Every rank makes all calls.
class ExchangeRunner {
 public:
  /// What the rank's `CaseRunner` lends.
  struct Lent {
    /// None where the rank has no GPU that works.
    Device* gpu = nullptr;
    std::function<double()> clock;
    /// Takes readings of the GPU beside the load, and adds them to the rows.
    std::function<void(const std::function<void()>& load, int case_row, Measured& rows)> watch;
    /// Keeps what was seen of the GPU.
    std::function<void(const ObservationRow&)> keep;
  };

  ExchangeRunner(Job& job, const RankSetup& setup, const Environment& environment, Lent lent,
                 Suite suite, double deadline);

  /// Gives the number of rounds in which some team ran.
  int run(const Case& measured, int first_case);
  /// Frees what NCCL holds. A later case starts it again.
  void close();

  /// From now on this rank sits out the cases of the soak.
  void leave_soak() { has_left_soak_ = true; }

 private:
  /// What rank 0 learns of a rank's part in a round.
  struct Report;

  /// Gives the teams' results, on rank 0 alone.
  std::vector<Trial> run_round(const Case& measured, const Round& round, ResultRow prototype,
                               const std::string& skip_reason);
  Ending set_up(const Round& round, const std::string& skip_reason,
                std::unique_ptr<Exchange>& work);
  const GpuRoute& route_to(int rank);
  bool takes_part_in(const Round& round);
  /// Whether a soak goes on without this rank in that round.
  bool sits_out(const Round& round, const ResultRow& prototype);
  /// Says what a round has shown of NCCL itself.
  void report_nccl(const Case& measured, Measured& rows);
  void reuse_or_close_nccl(const Team& members);
  void narrow_down(const Case& measured, int first_case, const std::vector<Trial>& first,
                   bool judges_speed);
  /// Tries smaller teams from that `attempt` on, and leaves out the ranks at fault. Gives the next.
  int try_smaller_teams(const Case& measured, int first_case, const std::vector<Trial>& first,
                        double slow_share, int attempt);
  /// Whether the case's next size would take too long. If so, it notes why that is left out.
  bool stops_growing(const Case& measured, const std::vector<Trial>& trials);

  Job& job_;
  const RankSetup& setup_;
  const Environment& environment_;
  Lent lent_;
  Suite suite_;
  double deadline_;
  /// On rank 0.
  std::vector<GpuPlace> places_;
  std::map<int, std::string> uuids_on_node_;
  std::map<int, GpuRoute> routes_;
  bool any_gpu_is_shared_ = false;
  bool job_has_one_host_ = false;
  bool has_recorded_nccl_ = false;
  bool has_reported_nvls_ = false;
  bool has_reported_absence_ = false;

  std::unique_ptr<LinkDevice> links_;
  std::optional<NcclTeam> nccl_;
  std::optional<ExchangeTools> tools_;
  /// Those of the last round.
  Team members_;
  /// Why this rank takes no further part, if it does not.
  std::string left_out_;
  bool has_left_soak_ = false;
  /// By case and partner, in how many cycles of the soak this rank's team was faulty.
  std::map<std::pair<int, int>, int> faulty_cycles_;
  /// By benchmark and variant, why the larger sizes are left out.
  std::map<std::string, std::string> too_long_;
};

}  // namespace gpumuster
