#include "src/device/child_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <memory>
#include <string_view>
#include <thread>

#include "src/base/clock.hpp"
#include "src/base/errors.hpp"
#include "src/base/fatal_error.hpp"
#include "src/device/diagnosis.hpp"

namespace gpumuster {
namespace {

using namespace std::chrono_literals;

/// Not stdout, which profilers and sanitizers write to.
constexpr int answer_descriptor = 3;
/// The pipe carries any number of times, each after the first mark, and then the answer.
constexpr char progress_mark = 'p';
constexpr char answer_mark = 'a';

void send(char mark, Bytes bytes) {
  bytes.insert(bytes.begin(), mark);
  for (std::size_t sent = 0; sent < bytes.size();) {
    sent +=
        check_errno(write(answer_descriptor, bytes.data() + sent, bytes.size() - sent), "write");
  }
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) {
    pointers.push_back(word.data());
  }
  pointers.push_back(nullptr);
  return pointers;
}

void append_inherited(std::vector<std::string>& settings) {
  const std::vector<std::string> overrides = settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "=") + 1);
    if (std::ranges::none_of(overrides,
                             [&](const std::string& own) { return own.starts_with(name); })) {
      settings.emplace_back(*entry);
    }
  }
}

[[noreturn]] void blame_set_up(const std::string& what) {
  throw FatalError{
      fmt::format("{}, and no hardware is blamed; check `ulimit -a`, which Slurm hands on to a job "
                  "unless it has --propagate=NONE, and that the programs' libraries are found",
                  what),
      Exit::usage};
}

bool has_used_up_cpu_time(const rusage& usage) {
  rlimit limit{};
  check_errno(getrlimit(RLIMIT_CPU, &limit), "getrlimit");
  // The limit is in whole seconds.
  return static_cast<rlim_t>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec + 2) >= limit.rlim_cur;
}

/// Throws a `Fault` if the GPU may be why the child ended as it did, and else a `FatalError`.
void check_ending(int status, const rusage& usage) {
  if (WIFSIGNALED(status)) {
    const int signal = WTERMSIG(status);
    if (signal == SIGXCPU || (signal == SIGKILL && has_used_up_cpu_time(usage))) {
      blame_set_up("a child process ran into the limit on CPU time");
    }
    if (signal == SIGHUP || signal == SIGINT || signal == SIGTERM) {
      throw FatalError{fmt::format("a child process was stopped by signal {}", signal)};
    }
    throw Fault({Status::failed,
                 fmt::format("a child process on this GPU was killed by signal {}", signal)});
  }
  // A child answers with what the GPU did. It exits with these when it cannot run at all.
  constexpr int loader_failed = 127;
  const int code = WEXITSTATUS(status);
  if (code == static_cast<int>(Exit::usage) || code == static_cast<int>(Exit::cut_short) ||
      code == loader_failed) {
    blame_set_up(fmt::format("a child process could not run (exit status {})", code));
  }
  if (code != 0) {
    throw Fault(
        {Status::failed, fmt::format("a child process on this GPU exited with status {}", code)});
  }
}

}  // namespace

ChildProcess::ChildProcess(const std::filesystem::path& program, std::vector<std::string> arguments,
                           std::vector<std::string> settings) try {
  std::array<int, 2> ends{};
  check_errno(pipe2(ends.data(), O_CLOEXEC), "pipe");
  pipe_ = Descriptor(ends[0]);
  const Descriptor writing(ends[1]);

  posix_spawn_file_actions_t actions{};
  check_error_number(posix_spawn_file_actions_init(&actions), "posix_spawn");
  const auto destroy = [](auto* list) { posix_spawn_file_actions_destroy(list); };
  const std::unique_ptr<posix_spawn_file_actions_t, decltype(destroy)> owner(&actions);
  check_error_number(posix_spawn_file_actions_adddup2(&actions, writing.get(), answer_descriptor),
                     "posix_spawn");
  // A child that is stuck in the driver cannot be killed, and must not hold the launcher's pipes.
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    check_error_number(posix_spawn_file_actions_addopen(&actions, standard, "/dev/null", O_RDWR, 0),
                       "posix_spawn");
  }

  arguments.insert(arguments.begin(), program.string());
  append_inherited(settings);
  started_ = now();
  // The child inherits the blocked stop signals, so a Ctrl-C does not look like its crash.
  check_error_number(posix_spawn(&pid_, program.c_str(), &actions, nullptr,
                                 pointers_to(arguments).data(), pointers_to(settings).data()),
                     program.c_str());
} catch (const std::system_error& error) {
  blame_set_up(fmt::format("cannot start a child process: {}", error.what()));
}

ChildProcess::~ChildProcess() {
  if (pid_ != 0 && kill(pid_, SIGKILL) == 0) {
    for (int tries = 0; tries < 100 && waitpid(pid_, nullptr, WNOHANG) == 0; ++tries) {
      std::this_thread::sleep_for(2ms);
    }
  }
}

Bytes ChildProcess::finish(double seconds, bool for_each_step) {
  // Time in which this process was stopped too, as by `scontrol suspend`, is not held against it.
  constexpr double longest_tick = 0.5;
  double last_tick = now();
  double spent = last_tick - started_;
  const auto expect_time_left = [&] {
    if (spent > seconds) {
      throw Fault(
          {Status::timeout, fmt::format("a child process on this GPU did not end within {:.1f} s; "
                                        "likely cause: the GPU or its driver hangs",
                                        seconds)});
    }
    spent += std::min(now() - last_tick, longest_tick);
    last_tick = now();
  };

  Bytes answer;
  for (bool open = true; open;) {
    pollfd readable{.fd = pipe_.get(), .events = POLLIN};
    if (poll(&readable, 1, 20) > 0) {
      std::array<char, 4096> block{};
      const ssize_t count = check_errno(read(pipe_.get(), block.data(), block.size()), "read");
      answer.insert(answer.end(), block.begin(), block.begin() + count);
      open = count > 0;
      for (; answer.size() > sizeof(double) && answer.front() == progress_mark;
           answer.erase(answer.begin(), answer.begin() + 1 + sizeof(double))) {
        if (for_each_step) {
          last_tick = now();
          spent = last_tick - unpack<double>(std::span(answer).subspan(1));
        }
      }
    } else {
      expect_time_left();
    }
  }
  int status = 0;
  rusage usage{};
  seconds = std::max(seconds, spent + 0.1);
  while (check_errno(wait4(pid_, &status, WNOHANG, &usage), "wait4") == 0) {
    expect_time_left();
    std::this_thread::sleep_for(100us);
  }
  pid_ = 0;
  check_ending(status, usage);
  return {answer.begin() + (answer.empty() ? 0 : 1), answer.end()};
}

void become_child() {
  check_errno(prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");
  // A parent that died before that call has closed its end of the pipe.
  if (pollfd pipe{.fd = answer_descriptor}; poll(&pipe, 1, 0) != 0) {
    refuse("only gpumuster itself starts this");
  }
  std::vector<int> inherited;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    inherited.push_back(std::stoi(entry.path().filename()));
  }
  for (const int number : inherited) {
    if (number > answer_descriptor) {
      const Descriptor closed(number);
    }
  }
}

void report_progress() { send(progress_mark, pack(now())); }

void answer_parent(const Bytes& answer) { send(answer_mark, answer); }

std::filesystem::path own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace gpumuster
