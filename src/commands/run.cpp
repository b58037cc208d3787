#include <algorithm>
#include <set>
#include <thread>

#include "build.hpp"
#include "src/base/streams.hpp"
#include "src/base/variables.hpp"
#include "src/benchmarks/plan.hpp"
#include "src/cluster/agreement.hpp"
#include "src/cluster/mpi_session.hpp"
#include "src/cluster/mpi_transport.hpp"
#include "src/commands/commands.hpp"
#include "src/device/diagnosis.hpp"
#include "src/health/suspects.hpp"
#include "src/job/case_runner.hpp"
#include "src/job/network_runner.hpp"
#include "src/job/progress.hpp"
#include "src/job/provenance.hpp"
#include "src/job/soak_runner.hpp"
#include "src/launch/numa.hpp"
#include "src/rules/rules.hpp"
#include "src/site/site_file.hpp"

namespace gpumuster {
namespace {

void check_options(const RunOptions& options, const Environment& environment) {
  if (options.bind.device == Where::gpu) {
    environment.check_can_use_gpus();
  } else if (!build::has_kokkos || build::kokkos_on_gpu) {
    refuse(
        "--device cpu needs a build with Kokkos for the host; rebuild with such a Kokkos, as "
        "Debian's libtrilinos-kokkos-dev");
  } else if (options.bind.rules.expect_gpus > 0 || options.selection.gpu_aware_mpi) {
    refuse(
        "--expect-gpus and --gpu-aware-mpi are for --device gpu; leave them out with --device cpu");
  }
  // Slurm states it from 23.02 on.
  if (const double end = std::strtod(variable("SLURM_JOB_END_TIME").value_or("").c_str(), nullptr),
      left = end - static_cast<double>(std::time(nullptr));
      left > 0) {
    check_soak_fits(options.selection, left);
  }
  check_selection(environment.benchmarks, options.selection);
  if (options.selection.gpu_aware_mpi && !mpi_takes_gpu_pointers()) {
    refuse(
        "--gpu-aware-mpi: this MPI library says that it takes no GPU memory; load a CUDA-aware "
        "one and set OMPI_MCA_opal_cuda_support=1, or leave the flag out");
  }
}

/// Records what MPI sends by, and says so if that is TCP beside a faster network.
void enter_transport(Job& job, const RankSetup& setup, const Environment& environment) {
  job.edit([&](Record& record) {
    const Transport transport = Transport::in_use();
    std::string text = transport.text();
    if (setup.layout.nodes() > 1 && transport.has_only_tcp_between_nodes()) {
      if (const std::string adapter = active_rdma_adapter(environment.evidence.pci_devices);
          !adapter.empty()) {
        record.provenance.emplace_back("mpi_bypasses", adapter);
        text += fmt::format(", a fall-back to TCP beside {}", adapter);
        if (setup.row.rank == 0) {
          print_to_stderr(fmt::format(
              "note: MPI sends by TCP although {} is active, so the times between nodes are not "
              "that network's. Open MPI drops a UCX that was built without --enable-mt; "
              "OMPI_MCA_pml=ucx makes it say why\n",
              adapter));
        }
      }
    }
    if (!text.empty()) {
      record.provenance.emplace_back("mpi_transport", text);
    }
  });
}

/// Tries each GPU in a child process, and learns what memory the plan can count on.
Request request_for(const Selection& selection, Job& job, RankSetup& setup) {
  const Communicator& world = job.world();
  GpuMemory own{setup.row.gpu_model, 0, setup.row.memory_bytes, setup.sharers};
  const std::string phase = "trying the GPU";
  job.begin(phase);
  if (setup.gpu) {
    const Outcome outcome = attempt([&] { own.free_bytes = setup.prober->try_gpu(*setup.gpu); });
    if (!outcome.ok()) {
      setup.give_up(outcome, phase);
    }
  }
  job.introduce(setup.row);

  const std::vector<GpuMemory> gpus = gather_values(world, own);
  print_to_stderr(taken_memory_note(gpus), 0);
  Request request{selection, setup.layout, from_first_rank(world, models_of(gpus))};
  const int neighbours = setup.layout.ranks_on[setup.layout.node_of[world.rank()]];
  request.host_bytes = -world.max(-0.8 * HostDevice().free_bytes() / neighbours);
  const std::vector<int> cores =
      setup.layout.local_rank[world.rank()] == 0 ? cores_of_numa_nodes() : std::vector<int>();
  const int numa_nodes = static_cast<int>(cores.size());
  request.numa = {numa_nodes, world.max(numa_nodes),
                  world.max(cores.empty() ? 0 : std::ranges::max(cores))};
  request.rank = world.rank();
  request.own_model = own.model;
  request.own_memory = own;
  return request;
}

/// Measures again, on the whole node, each case in which a rank stood out.
void retest_suspects(const std::vector<Case>& plan, const std::vector<int>& first_rows, Job& job,
                     const RankSetup& setup, CaseRunner& runner) {
  job.begin("looking for suspects");
  std::vector<std::vector<int>> nodes_by_case(plan.size());
  job.edit([&](const Record& record) {
    for (const Suspect& suspect : find_suspects(record, 1)) {
      const auto index =
          std::ranges::upper_bound(first_rows, suspect.case_row) - first_rows.begin() - 1;
      // A long load is its own proof, and a rested GPU could not refute it.
      if (const auto& rule = plan[index].stopping;
          !rule || rule->seconds <= rules().peers.at("longest_retest_seconds")) {
        nodes_by_case[index].push_back(setup.layout.node_of[suspect.rank]);
      }
    }
  });
  nodes_by_case = from_first_rank(job.world(), nodes_by_case);
  if (!std::ranges::all_of(nodes_by_case, std::ranges::empty)) {
    // The memory test has just freed its memory, which slows copies for a moment.
    constexpr double rest_seconds = 1;
    job.begin("resting", {}, rest_seconds);
    std::this_thread::sleep_for(std::chrono::duration<double>(rest_seconds));
  }
  for (std::size_t index = 0; index < plan.size(); ++index) {
    if (nodes_by_case[index].empty()) {
      continue;
    }
    Case again = plan[index];
    // They come last, and would be of another team this time.
    std::erase_if(again.metrics, [](const Metric& metric) { return metric.role == Role::team; });
    again.takes_part &=
        std::ranges::count(nodes_by_case[index], setup.layout.node_of[setup.row.rank]) > 0;
    if (setup.row.rank == 0) {
      print_to_stderr(fmt::format("measuring {} again where it stood out\n", title_of(again.row)),
                      0);
    }
    runner.run(again, first_rows[index], 2);
  }
}

}  // namespace

Exit execute(const RunOptions& options, const Invocation& invocation, const Communicator& world) {
  Environment environment = invocation.environment;
  Job job(world, options.bind.deadline, std::nullopt);
  agree_on(world, [&] {
    check_options(options, environment);
    environment.use_kernel_log(options.kernel_log);
    if (world.rank() == 0 && !options.site.empty()) {
      // So that a slip in it is found now, and not after hours.
      static_cast<void>(read_site(options.site));
    }
  });
  for (const std::string& note : options.notes) {
    if (world.rank() == 0) {
      print_to_stderr(fmt::format("note: {}\n", note));
    }
  }
  job.edit([&](Record& record) {
    record.provenance = provenance_of(invocation.arguments);
    if (options.selection.soak_seconds > 0) {
      record.provenance.emplace_back("soak_seconds",
                                     fmt::format("{}", options.selection.soak_seconds));
    }
    record.tests_gpus = options.bind.device == Where::gpu;
  });
  job.claim_output(options.output);

  RankSetup setup = set_up_rank(job, options.bind, environment);
  enter_transport(job, setup, environment);
  Request request = request_for(options.selection, job, setup);
  request.fabric = survey_network(job, setup, environment, options);
  const std::vector<Case> plan = make_plan(environment.benchmarks, request);
  check_has_soak(request, plan);
  std::vector<CaseRow> rows;
  std::vector<int> first_rows;
  for (const Case& planned : plan) {
    first_rows.push_back(static_cast<int>(rows.size()));
    std::ranges::copy(planned.rows(), std::back_inserter(rows));
  }
  job.edit([&](Record& record) {
    record.cases = rows;
    enter_libraries(record.provenance, record.cases);
  });
  job.save();

  CaseRunner runner(job, setup, environment, options.selection.suite, options.bind.deadline);
  Progress progress(world.rank() == 0, plan, request.soak_seconds);
  const auto run_cases = [&](bool in_children) {
    for (std::size_t index = 0; index < plan.size(); ++index) {
      if (plan[index].probes.empty() != in_children && !plan[index].exchange) {
        progress.step(plan[index]);
        runner.run(plan[index], first_rows[index], 1);
      }
    }
  };
  run_cases(true);
  runner.open_gpu();
  run_cases(false);
  progress.clear();
  retest_suspects(plan, first_rows, job, setup, runner);
  std::vector<int> rounds(plan.size(), 1);
  std::unique_ptr<ExchangeRunner> exchanges;
  if (const std::vector<std::size_t> order = exchanges_in_order(plan); !order.empty()) {
    exchanges = runner.exchange_runner();
    for (const std::size_t index : order) {
      progress.step(plan[index]);
      rounds[index] = exchanges->run(plan[index], first_rows[index]);
    }
    progress.clear();
    exchanges->close();
  }
  if (request.soak_seconds > 0) {
    run_soak({plan, rounds, request.soak_seconds, options.bind.deadline}, job, runner,
             exchanges.get(), progress);
  }
  exchanges.reset();
  runner.close_gpu();
  return job.judge(job.conclude(), options.site);
}

}  // namespace gpumuster
