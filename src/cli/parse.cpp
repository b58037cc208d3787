#include "src/cli/parse.hpp"

#include <CLI/CLI.hpp>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "build.hpp"
#include "src/audit/lessons.hpp"
#include "src/base/errors.hpp"
#include "src/base/text.hpp"
#include "src/cli/count.hpp"

namespace gpumuster {
namespace {

template <class Choice>
void add_choice(CLI::App& command, const std::string& flag, Choice& target,
                const std::vector<std::pair<std::string, Choice>>& choices,
                const std::string& help) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& choice : choices) {
    names.push_back(choice.first);
  }
  const auto choose = [&target, choices](const std::string& name) {
    target = std::ranges::find(choices, name, &std::pair<std::string, Choice>::first)->second;
  };
  command.add_option_function<std::string>(flag, choose, help)
      ->transform(CLI::IsMember(names, CLI::ignore_case).description(""))
      ->type_name(fmt::format("{}", fmt::join(names, "|")));
}

void add_names(CLI::App& command, const std::string& flag, std::vector<std::string>& names,
               const std::string& help) {
  command.add_option(flag, names, help)
      ->delimiter(',')
      ->type_name("NAME,")
      ->transform([](const std::string& name) {
        return CLI::detail::to_lower(CLI::detail::trim_copy(name));
      });
}

void add_seconds(CLI::App& command, const std::string& flag, double& seconds,
                 const std::string& help) {
  const auto positive = [](const std::string& text) -> std::string {
    constexpr double month = 30 * 24 * 3600;
    // Not by CLI11, whose newer releases read "1,5" as 15.
    char* end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    return *end == '\0' && value > 0 && value <= month
               ? ""
               : "'" + text +
                     "' is not a number of seconds above 0 and up to 30 days, such as 120 or 0.5";
  };
  command.add_option(flag, seconds, help)->check(positive)->type_name("SECONDS");
}

void add_expected_gpus(CLI::App& command, int& count) {
  command.add_option("--expect-gpus", count, "GPUs that each node must show; fewer is a finding")
      ->check([](const std::string& text) {
        // CLI11 reads "010" as 8, and its newer releases read "4,8" as 48.
        const bool is_plain =
            text.find(',') == std::string::npos && (text.size() < 2 || text[0] != '0');
        return is_plain ? "" : "give one number, such as 8, for every node";
      })
      ->check(CLI::Range(1, 4096).description(""))
      ->type_name("N");
}

void add_device(CLI::App& command, Where& device) {
  add_choice(command, "--device", device, {{"gpu", Where::gpu}, {"cpu", Where::host}},
             "where to run (default: gpu); it never falls back by itself");
}

void add_binding(CLI::App& command, BindOptions& options) {
  add_device(command, options.device);
  command.add_flag("--share-gpu", options.rules.share_gpu,
                   "let ranks share a GPU; their times are never judged");
  add_expected_gpus(command, options.rules.expect_gpus);
  add_seconds(command, "--deadline", options.deadline,
              "end the job when one phase takes longer (default: 120)");
}

void add_output(CLI::App& command, OutputOptions& options, const std::string& help) {
  command
      .add_option_function<std::string>(
          "-o,--output", [&](const std::string& path) { options.path = path; }, help)
      ->type_name("FILE");
  command.add_flag("--force", options.force, "replace that file if it exists");
}

void add_kernel_log(CLI::App& command, std::optional<std::filesystem::path>& file) {
  command
      .add_option_function<std::string>(
          "--kernel-log", [&](const std::string& path) { file = path; },
          "read this copy of the kernel's log, with %n for the node's name (default: /dev/kmsg)")
      ->type_name("FILE");
}

void add_site(CLI::App& command, std::string& file) {
  command.add_option("--site", file, "the site file, with the contract and the waivers")
      ->envname("GPUMUSTER_SITE")
      ->type_name("FILE");
}

CLI::App& add_command(CLI::App& program, const std::string& name, const std::string& summary,
                      const std::string& examples) {
  return *program.add_subcommand(name, summary)->footer("Examples:\n" + examples + "\n");
}

void add_run(CLI::App& program, RunOptions& options, Command& chosen) {
  CLI::App& run = add_command(
      program, "run", "measure every rank's GPU, and write one results file",
      "  srun --mpi=pmix gpumuster run --expect-gpus 4 -o fleet.h5\n"
      "  mpirun -n 4 gpumuster run --only sum,dot --impl cuda,cub,cublas --elements 2^20,2^28\n"
      "  mpirun -n 2 gpumuster run --device cpu --suite quick");
  Selection& selection = options.selection;
  add_choice(run, "--suite", selection.suite,
             {{"quick", Suite::quick}, {"standard", Suite::standard}, {"full", Suite::full}},
             "how much to measure: on one GPU about 6 s, 1 min (the default) or 4 min");
  add_names(run, "--only", selection.benchmarks, "these benchmarks alone; see `gpumuster list`");
  add_names(run, "--impl", selection.impls, "these implementations alone");
  add_names(run, "--dtype", selection.dtypes, "these element types alone");
  run.add_option_function<std::vector<std::string>>(
         "--elements",
         [&](const std::vector<std::string>& counts) {
           Counts read = parse_counts(counts);
           selection.elements = std::move(read.values);
           options.notes = std::move(read.notes);
         },
         "vector lengths for each rank, as 1000000, 1e6, 2^20 or 1Mi")
      ->delimiter(',')
      ->type_name("N,");
  add_seconds(run, "--soak", selection.soak_seconds,
              "then burn in that long, in cycles of memory, compute, sm, pairs, nccl and link");
  run.add_flag("--gpu-aware-mpi", selection.gpu_aware_mpi,
               "hand GPU memory to MPI in the allreduce benchmark");
  run.add_option("--adapters", selection.adapters,
                 "the network ports to test, as mlx5_0 or eth1 (default: those for jobs)")
      ->delimiter(',')
      ->type_name("NAME,");
  run.add_option_function<std::string>(
         "--topology", [&](const std::string& path) { options.topology = path; },
         "the switches, as a topology.conf or the output of ibnetdiscover (default: Slurm's)")
      ->type_name("FILE");
  add_kernel_log(run, options.kernel_log);
  add_site(run, options.site);
  add_binding(run, options.bind);
  add_output(run, options.output, "the results file (default: named after the job id or the time)");
  const CLI::Option* only_list = run.add_flag("--list-gpus")->group("");
  run.callback([&, only_list] {
    selection.device = options.bind.device;
    chosen = only_list->empty() ? Command(options) : GpuListOptions{options.bind};
  });
}

void add_reduce(CLI::App& program, ReduceOptions& options, Command& chosen) {
  CLI::App& reduce = add_command(
      program, "reduce", "the exact sum of an HDF5 dataset, or the exact dot product of two",
      "  gpumuster reduce data.h5 /fields/energy\n"
      "  mpirun -n 8 gpumuster reduce data.h5 x y --device cpu");
  reduce.add_option("FILE", options.file, "an HDF5 file")->required()->type_name("");
  reduce.add_option("DATASET", options.datasets, "one dataset to sum, or two to multiply")
      ->required()
      ->expected(1, 2)
      ->type_name("");
  reduce.add_flag("--count-unwritten", options.count_unwritten,
                  "count storage that was never written as its fill value");
  add_device(reduce, options.bind.device);
  reduce.add_flag("--share-gpu")
      ->description("accepted as for run; here ranks may always share a GPU");
  options.bind.rules.share_gpu = true;
  reduce.callback([&] { chosen = options; });
}

void add_check(CLI::App& program, CheckOptions& options, Command& chosen) {
  CLI::App& check = add_command(program, "check",
                                "check this node's GPUs in seconds, for a prolog or a health check",
                                "  gpumuster check --expect-gpus 8\n"
                                "  gpumuster check --json\n"
                                "  gpumuster check --format prometheus -o gpumuster.prom");
  add_expected_gpus(check, options.expect_gpus);
  add_seconds(check, "--deadline", options.deadline,
              "a GPU that takes longer counts as hung (default: 8 s for any one step)");
  add_choice(check, "--format", options.format,
             {{"text", CheckFormat::text},
              {"json", CheckFormat::json},
              {"prometheus", CheckFormat::prometheus}},
             "the form of the answer (default: text)");
  check
      .add_flag_callback(
          "--json", [&] { options.format = CheckFormat::json; }, "the same as --format json")
      ->excludes("--format");
  check
      .add_option_function<std::string>(
          "-o,--output", [&](const std::string& path) { options.output = path; },
          "write it to this file, all at once, and print the text as well")
      ->type_name("FILE");
  check
      .add_option_function<std::string>(
          "--save", [&](const std::string& path) { options.save = path; },
          "also write what it measured to this results file, replacing any that is there")
      ->type_name("FILE");
  add_kernel_log(check, options.kernel_log);
  add_site(check, options.site);
  check.add_option("--child-for", options.child_for)->group("");
  check.add_option("--child-between", options.child_between)->group("");
  check.callback([&] { chosen = options; });
}

void add_audit(CLI::App& program, AuditOptions& options, Command& chosen) {
  std::vector<std::string> names;
  std::vector<std::vector<std::string>> rows;
  for (const Lesson& lesson : lessons()) {
    names.push_back(lesson.name);
    rows.push_back({"", lesson.name, lesson.mistake});
  }
  CLI::App& audit = add_command(program, "audit",
                                "the classic timing mistakes beside the right method, on this GPU",
                                "  gpumuster audit\n"
                                "  gpumuster audit --only unsynced-timer,first-run -o audit.h5\n\n"
                                "Rows:\n" +
                                    table_text(rows, "lll"));
  add_names(audit, "--only", options.only, "these rows alone");
  add_output(audit, options.output, "also store the figures in a results file");
  audit.callback([&, names] {
    for (const std::string& name : options.only) {
      if (std::ranges::count(names, name) == 0) {
        refuse("--only: '{}' is not one of: {}", name, fmt::join(names, ", "));
      }
    }
    chosen = options;
  });
}

std::string command_names(CLI::App& program) {
  std::vector<std::string> names;
  for (const CLI::App* command : program.get_subcommands({})) {
    names.push_back(command->get_name());
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

Command parse_command(std::vector<std::string> arguments) {
  CLI::App program("Does every GPU in this cluster pass muster?", "gpumuster");
  program.set_version_flag("--version",
                           fmt::format("gpumuster {} ({})", build::version, build::commit()));
  program.require_subcommand(0, 1);
  program.footer(
      "Examples:\n"
      "  srun --mpi=pmix gpumuster run -o fleet.h5; gpumuster-analyze verdict fleet.h5\n"
      "  gpumuster check --expect-gpus 8\n\n"
      "Exit status: 0 all well, 1 a finding, 2 wrong usage, launch or input, 3 cut short "
      "or\nsomething left untested.\n");

  Command chosen;
  RunOptions run;
  add_run(program, run, chosen);
  add_command(program, "list", "what can be measured, and what this build holds",
              "  gpumuster list")
      .callback([&] { chosen = ListOptions{}; });
  BindOptions bind;
  add_binding(*add_command(program, "bind", "which rank gets which GPU and cores; measures nothing",
                           "  srun --mpi=pmix gpumuster bind --expect-gpus 4")
                   .callback([&] { chosen = bind; }),
              bind);
  CheckOptions check;
  add_check(program, check, chosen);
  AuditOptions audit;
  add_audit(program, audit, chosen);
  ReduceOptions reduce;
  add_reduce(program, reduce, chosen);

  try {
    std::ranges::reverse(arguments);
    program.parse(arguments);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    program.exit(request, text, text);
    return Printout{text.str()};
  } catch (const CLI::ParseError& error) {
    if (!program.get_subcommands().empty()) {
      refuse("{}; see `gpumuster {} --help`", error.what(),
             program.get_subcommands().front()->get_name());
    }
    refuse("{}; the commands are {}", error.what(), command_names(program));
  }
  if (program.get_subcommands().empty()) {
    refuse("name a command: {}; see `gpumuster --help`", command_names(program));
  }
  return chosen;
}

}  // namespace gpumuster
