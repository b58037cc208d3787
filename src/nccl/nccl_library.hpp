#pragma once

#include <string>

#include "src/nccl/nccl_abi.hpp"
#include "src/nccl/nccl_log.hpp"

namespace gpumuster {

struct NcclSettings {
  std::string library;
  /// The rank in the job, for the name of a host of its own.
  int rank = 0;
  bool shares_gpu = false;
  bool job_has_one_host = false;
};

/// NCCL, loaded at run time and for good, since its threads outlive its communicators. A process
/// has one at most.
class NcclLibrary {
 public:
  /// Throws `Unsupported`, with the cure, if there is none or it is too old.
  explicit NcclLibrary(const NcclSettings& settings);

  template <class Result = nccl::Result, class... Arguments>
  Result call(const char* name, Arguments... arguments) const {
    return reinterpret_cast<Result (*)(Arguments...)>(symbol(name))(arguments...);
  }

  /// As "2.28.9".
  [[nodiscard]] const std::string& version() const { return version_; }
  [[nodiscard]] NcclLog& log() { return log_; }

 private:
  [[nodiscard]] void* symbol(const char* name) const;

  NcclLog log_;
  void* library_;
  std::string version_;
};

}  // namespace gpumuster
