#include <algorithm>
#include <limits>
#include <variant>

#include "src/base/fatal_error.hpp"
#include "src/base/inheritance.hpp"
#include "src/base/streams.hpp"
#include "src/base/text.hpp"
#include "src/cli/parse.hpp"
#include "src/cluster/mpi_session.hpp"
#include "src/cluster/mpi_transport.hpp"
#include "src/cluster/signals.hpp"
#include "src/cluster/time_limit.hpp"
#include "src/commands/commands.hpp"
#include "src/job/rank_setup.hpp"
#include "src/launch/launch.hpp"

namespace gpumuster {
namespace {

using MpiCommand = std::function<Exit(const Environment&, const Communicator&)>;

/// Looks at the GPUs while MPI cannot yet have touched them, and fits MPI's start to what it sees.
MpiSession::Limits prepare_for_mpi(const BindOptions& options, bool gpu_aware_mpi,
                                   Environment& environment) {
  prepare_mpi_start();
  block_stop_signals();
  {
    const TimeLimit only_for_signals(std::numeric_limits<double>::infinity(), Exit::cut_short,
                                     "stopped by a signal");
    environment.survey = survey_before_mpi(options, environment);
  }
  const bool hangs = environment.survey && environment.survey->outcome.status == Status::timeout;
  if (hangs || !gpu_aware_mpi) {
    keep_mpi_off_gpus();
  } else {
    let_mpi_take_gpu_memory();
  }
  MpiSession::Limits limits{.seconds_to_end = std::clamp(options.deadline, 10.0, 30.0)};
  if (hangs) {
    limits.seconds_to_start = std::max(options.deadline, 10.0);
    limits.finding =
        fmt::format("timeout: node {}: {}\n", printable(node_names({Host::own()}).front()),
                    environment.survey->outcome.message);
  } else {
    // Another rank may still be waiting for its GPU.
    limits.seconds_to_start += options.deadline;
  }
  return limits;
}

/// Runs `command` on every rank, between MPI's start and its end.
Exit with_mpi(const BindOptions& options, bool gpu_aware_mpi, Environment environment,
              const MpiCommand& command) {
  MpiSession session(prepare_for_mpi(options, gpu_aware_mpi, environment));
  const Communicator world = Communicator::world(options.deadline);
  Exit status = Exit::usage;
  try {
    check_launch(world.size());
    status = command(environment, world);
  } catch (const UsageError& error) {
    if (world.rank() == 0 && !is_stray_copy(world.size())) {
      complain(error.what());
    }
  } catch (const FatalError& error) {
    complain(fmt::format("rank {}: {}", world.rank(), error.message));
    abort_job(error.status);
  } catch (const std::exception& error) {
    complain(fmt::format("rank {}: {}", world.rank(), error.what()));
    abort_job(Exit::cut_short);
  }
  session.exit_status = deliver_answer(status, flush_stdout());
  return session.exit_status;
}

struct Dispatch {
  Invocation invocation;

  Exit operator()(const Printout& printout) const {
    print_to_stdout(printout.text);
    return Exit::ok;
  }

  Exit operator()(const CheckOptions& options) const {
    const Exit status = execute(options, invocation);
    // A hook that closes the stream has asked for the exit status alone.
    const std::error_code error = flush_stdout();
    return has_no_reader(error) ? status : deliver_answer(status, error);
  }

  Exit operator()(const GpuListOptions& options) const { return execute(options, invocation); }
  Exit operator()(const ListOptions& options) const { return execute(options, invocation); }
  Exit operator()(const AuditOptions& options) const { return execute(options, invocation); }
  Exit operator()(const BindOptions& options) const { return on_ranks(options, options); }
  Exit operator()(const ReduceOptions& options) const { return on_ranks(options, options.bind); }
  Exit operator()(const RunOptions& options) const {
    return on_ranks(options, options.bind, options.selection.gpu_aware_mpi);
  }

  template <class Options>
  [[nodiscard]] Exit on_ranks(const Options& options, const BindOptions& bind,
                              bool gpu_aware_mpi = false) const {
    return with_mpi(bind, gpu_aware_mpi, invocation.environment,
                    [&](const Environment& environment, const Communicator& world) {
                      return execute(options, {invocation.arguments, environment}, world);
                    });
  }
};

Exit parse_and_execute(const Invocation& invocation) {
  Command command;
  try {
    command = parse_command(invocation.arguments);
  } catch (const UsageError& error) {
    if (!has_launcher()) {
      throw;
    }
    // Only so that the message is printed once.
    return with_mpi({.device = Where::host}, false, invocation.environment,
                    [&](const Environment& /*environment*/, const Communicator& /*world*/) -> Exit {
                      throw error;
                    });
  }
  return std::visit(Dispatch{invocation}, command);
}

}  // namespace

int run_program(const std::vector<std::string>& arguments, const Environment& environment) {
  Exit status = Exit::cut_short;
  const StdoutBuffer buffer;
  try {
    reset_inherited_state();
    status = parse_and_execute({arguments, environment});
    status = deliver_answer(status, flush_stdout());
  } catch (const UsageError& error) {
    complain(error.what());
    status = Exit::usage;
  } catch (const FatalError& error) {
    complain(error.message);
    status = error.status;
  } catch (const std::exception& error) {
    const auto limit = system_limit_in(error);
    complain(limit.value_or(error.what()));
    status = limit ? Exit::usage : Exit::cut_short;
  }
  return static_cast<int>(status);
}

}  // namespace gpumuster
