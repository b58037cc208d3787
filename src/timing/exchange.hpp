// Work between GPUs, which no rank can do or check alone.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "src/base/status.hpp"
#include "src/device/link_device.hpp"
#include "src/nccl/nccl_team.hpp"

namespace gpumuster {

/// What a rank has for such work.
struct ExchangeTools {
  Device& device;
  LinkDevice& links;
  NcclTeam& nccl;
  /// What carries a copy to that rank of the node, peer to peer or not.
  std::function<std::string(int rank, bool is_peer_to_peer)> path_to;
  /// In the job.
  int rank = 0;
};

/// One rank's part, set up on its own GPU. The harness calls it and does all the timing. What may
/// be another member's doing throws a `TeamFault`; any other error is held against this rank.
class Exchange : public Interface {
 public:
  /// The only call that uses MPI. It makes all those calls before it throws.
  virtual void join(const Communicator& team) = 0;
  /// Before every sample, which has a number of its own. It returns with its work finished.
  virtual void prepare(std::uint32_t sample) = 0;
  /// It may be called several times before `finish`.
  virtual void enqueue() = 0;
  /// Returns once this rank's part is done.
  virtual void finish() = 0;
  /// Only the communication, to its end, for a case that times that apart.
  virtual void combine() {}
  /// After every sample, once all members have finished it.
  virtual void check() = 0;
  /// Lets go of the other members' memory, before any of them frees it.
  virtual void leave() {}

  /// What carried the data.
  [[nodiscard]] virtual std::string path() = 0;
  [[nodiscard]] virtual double answer() const { return missing; }
};

/// A rank's part in a round. All teams of a round work at once.
struct Round {
  /// The same for the members of a team, or negative for a rank that sits out.
  int team = -1;
  std::function<std::unique_ptr<Exchange>(const ExchangeTools&)> make;
  /// In a pair, the sender has the row, and names the receiver.
  int partner = -1;
  bool has_row = true;
  /// If there is one, it is asked when the round comes. The members must agree.
  std::function<bool()> is_needed;
  /// Pairs without NVLink may share a PCIe uplink, so a round of pairs has a step for each of them.
  /// Those with NVLink all go in step 0, and any other in its own.
  int step = 0;
  int own_step = 0;
};

struct ExchangePlan {
  /// Every rank has as many. Only pairs have several; other teams that are faulty are narrowed
  /// down.
  std::vector<Round> rounds;
  /// Whether slow teams are too, if no larger size follows.
  bool narrows_slow_teams = false;
  /// Of the next case with this benchmark and variant, which is left out if it would take too long.
  Index next_bytes = 0;
  /// Whether a team of one can do it.
  bool works_alone = false;
};

}  // namespace gpumuster
