#pragma once

#include <string>
#include <vector>

#include "src/base/errors.hpp"
#include "src/cli/options.hpp"
#include "src/cluster/communicator.hpp"
#include "src/job/environment.hpp"

namespace gpumuster {

/// The whole program. `arguments` leaves out its name.
int run_program(const std::vector<std::string>& arguments, const Environment& environment);

/// What a command is given.
struct Invocation {
  const std::vector<std::string>& arguments;
  const Environment& environment;
};

// These run on every rank. A `UsageError` is thrown on all ranks or on none.
Exit execute(const RunOptions& options, const Invocation& invocation, const Communicator& world);
Exit execute(const BindOptions& options, const Invocation& invocation, const Communicator& world);
Exit execute(const ReduceOptions& options, const Invocation& invocation, const Communicator& world);

// These need no MPI.
Exit execute(const GpuListOptions& options, const Invocation& invocation);
Exit execute(const ListOptions& options, const Invocation& invocation);
Exit execute(const CheckOptions& options, const Invocation& invocation);
Exit execute(const AuditOptions& options, const Invocation& invocation);

}  // namespace gpumuster
