#include "src/job/conclusion.hpp"

#include "src/base/fatal_error.hpp"
#include "src/base/streams.hpp"
#include "src/health/observed.hpp"
#include "src/job/progress.hpp"
#include "src/job/set_up_faults.hpp"
#include "src/launch/allocation.hpp"
#include "src/output/terminal.hpp"

namespace gpumuster {

Exit exit_status_of(const Record& record, bool saved) {
  if (record.has_fault() || has_failing_observation(record)) {
    return Exit::finding;
  }
  if (!set_up_fault_in(record).empty()) {
    return Exit::usage;
  }
  return record.complete && saved && !record.leaves_something_untested() ? Exit::ok
                                                                         : Exit::cut_short;
}

Exit print_conclusion(const Record& record, const Saver& saver, bool saved,
                      const std::string& why_cut_short) {
  invariant(record.complete == why_cut_short.empty(), "a complete run is never cut short");
  std::string text = results_table(record) + notes_text(record);
  if (record.soak.cycle > 0) {
    text +=
        fmt::format("The soak lasted {}, in {} cycle{}\n", rough_time_text(record.soak.seconds()),
                    record.soak.cycle, record.soak.cycle == 1 ? "" : "s");
  }
  if (saver.file() && saved) {
    text += smaller_launch_note(record.nodes);
    text += fmt::format("{} in {}\n", record.complete ? "Results" : "The results so far are",
                        saver.file()->path().string());
  }
  if (!record.complete) {
    text += fmt::format("Cut short: {}\n", why_cut_short);
  }
  print_to_stdout(text + findings_text(record));
  const std::error_code undelivered = flush_stdout();
  if (const std::string fault = set_up_fault_in(record); !fault.empty()) {
    complain(fault);
  }
  const Exit status = exit_status_of(record, saved);
  if (undelivered) {
    print_to_stderr(findings_text(record));
  }
  if (!saver.file()) {
    return deliver_answer(status, undelivered);
  }
  // The answer is the file, which the table only repeats.
  if (undelivered && !has_no_reader(undelivered)) {
    deliver_answer(status, undelivered);
  }
  return status;
}

}  // namespace gpumuster
