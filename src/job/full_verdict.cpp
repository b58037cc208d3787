#include "src/job/full_verdict.hpp"

#include <sstream>

#include "src/base/streams.hpp"
#include "src/base/variables.hpp"
#include "src/device/child_process.hpp"
#include "src/device/diagnosis.hpp"

namespace gpumuster {

Exit ask_for_verdict(const std::filesystem::path& file) {
  const std::string program = variable("GPUMUSTER_ANALYZE").value_or("gpumuster-analyze");
  if (program.empty()) {
    return Exit::ok;
  }
  // A child's answer starts with a mark. The program is looked for beside this one, as installed,
  // and in a checkout's environment.
  constexpr const char* script =
      R"(PATH=$3:$3/../.venv/bin:$PATH; printf a >&3; "$1" verdict -- "$2" >&3; echo "$?" >&3)";
  Bytes answer;
  static_cast<void>(attempt([&] {
    answer =
        ChildProcess("/bin/sh", {"-c", script, "sh", program, file, own_program().parent_path()})
            .finish(seconds_for_a_verdict);
  }));
  std::istringstream lines(std::string(answer.begin(), answer.end()));
  std::string status;
  bool has_failure = false;
  for (std::string line; std::getline(lines, line); status = line) {
    has_failure = has_failure || line.starts_with("fail: ");
    if (line.starts_with("fail: ") || line.starts_with("warn: ")) {
      print_to_stdout(line + "\n");
    }
  }
  // Python ends with 1 where it breaks, too.
  if (status == "1" && has_failure) {
    return Exit::finding;
  }
  if (status != "0" && status != "3") {
    print_to_stderr(
        "note: gpumuster-analyze gave no verdict here, so this exit status says nothing of speed; "
        "run `gpumuster-analyze verdict` on the results\n");
  }
  return status == "3" ? Exit::cut_short : Exit::ok;
}

}  // namespace gpumuster
