#include "src/job/full_verdict.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include "src/base/streams.hpp"
#include "src/base/variables.hpp"
#include "src/device/child_process.hpp"
#include "src/device/diagnosis.hpp"

namespace gpumuster {

Exit with_verdict(Exit own, const std::filesystem::path& file, const std::string& site) {
  // A contract that nothing has checked is not met.
  const Exit unjudged = own == Exit::ok && !site.empty() ? Exit::cut_short : own;
  const std::string program = variable("GPUMUSTER_ANALYZE").value_or("gpumuster-analyze");
  if (program.empty()) {
    return unjudged;
  }
  // A child's answer starts with a mark. The program is looked for beside this one, as installed,
  // and in a checkout's environment.
  constexpr const char* script =
      R"(PATH=$3:$3/../.venv/bin:$PATH; printf a >&3; "$1" verdict --site="$4" -- "$2" >&3; )"
      R"(echo "$?" >&3)";
  Bytes answer;
  static_cast<void>(attempt([&] {
    answer = ChildProcess("/bin/sh",
                          {"-c", script, "sh", program, file, own_program().parent_path(), site})
                 .finish(seconds_for_a_verdict);
  }));
  std::istringstream lines(std::string(answer.begin(), answer.end()));
  std::string status;
  bool has_failure = false;
  bool has_waived = false;
  for (std::string line; std::getline(lines, line); status = line) {
    has_failure = has_failure || line.starts_with("fail: ");
    has_waived = has_waived || line.starts_with("waived: ");
    if (std::ranges::any_of(std::array{"fail: ", "warn: ", "waived: ", "contract: "},
                            [&](const char* start) { return line.starts_with(start); })) {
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
    return unjudged;
  }
  if (own == Exit::finding && !has_waived) {
    return own;
  }
  return status == "3" || own == Exit::cut_short ? Exit::cut_short : Exit::ok;
}

}  // namespace gpumuster
