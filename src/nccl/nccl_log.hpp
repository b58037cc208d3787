// NCCL has no call that says how it has connected the ranks. Its log does.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "src/base/descriptor.hpp"

namespace gpumuster {

/// NCCL takes these settings from the environment alone. It is for the rank's own thread, while no
/// other thread of ours reads a variable.
void set_nccl_variable(const char* name, const std::string& value);

/// The transports that these lines of a log set up: "P2P", "SHM", "NVLS", and networks such as
/// "NET/Socket" or "NET/IB". A network's name ends in "/GDRDMA" where GPUDirect RDMA is on.
std::set<std::string> transports_in(std::string_view log);

/// Sends NCCL's log to a file in memory. It must be made before NCCL's first call.
class NcclLog {
 public:
  NcclLog();

  /// The whole lines that are new. They also go to stderr if the user has asked NCCL for them.
  std::string read();

 private:
  Descriptor file_;
  bool echoes_ = false;
  std::string unfinished_;
};

}  // namespace gpumuster
