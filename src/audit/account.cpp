#include "src/audit/account.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "src/base/statistics.hpp"
#include "src/base/text.hpp"
#include "src/timing/measurement.hpp"
#include "src/timing/plausibility.hpp"

namespace gpumuster {
namespace {

Outcome plausibility(const Shown& figure, const RankRow& gpu) {
  const auto bytes = static_cast<double>(figure.bytes);
  return bytes > gpu.l2_bytes ? check_rate(bytes, median(figure.samples), gpu.peak_bandwidth)
                              : Outcome{};
}

std::string value_text(const Shown& figure) {
  const double value = median(figure.samples);
  if (figure.unit == "s") {
    return seconds_text(value);
  }
  if (figure.unit == "B") {
    return value == 0 ? "none" : bytes_text(value);
  }
  return fmt::format("{}", value);
}

std::string remark_on(const Shown& figure, const Lesson& lesson, const RankRow& gpu) {
  if (figure.label == lesson.elusive && figure.samples.front() == 0) {
    return "the race did not show on this GPU, but it is there";
  }
  const double seconds = median(figure.samples);
  if (const Outcome outcome = plausibility(figure, gpu); !outcome.ok()) {
    return fmt::format("{}: {}", name_of(outcome.status), outcome.message);
  }
  if (const auto bytes = static_cast<double>(figure.bytes); bytes > 0) {
    return fmt::format("{:.1f} GB/s{}", bytes / seconds / 1e9,
                       bytes <= gpu.l2_bytes ? " (fits in L2, so no limit applies)" : "");
  }
  return figure.pixels > 0
             ? fmt::format("{:.0f} Mpixel/s", static_cast<double>(figure.pixels) / seconds / 1e6)
             : "";
}

std::string side_of(const Shown& figure, const Lesson& lesson) {
  if (figure.label == lesson.wrong) {
    return "wrong";
  }
  return figure.label == lesson.right ? "right" : "";
}

std::string moral(const Lesson& lesson, const Shown& wrong, const Shown& right) {
  const double ratio = median(wrong.samples) / median(right.samples);
  // Times this close are noise. Counts are exact.
  const double margin = wrong.unit == "s" ? 1.1 : 1;
  const bool harmless = ratio <= margin && ratio >= 1 / margin;
  const char* verdict = wrong.unit == "s" ? "On this GPU the mistake did no harm. "
                                          : "The race did not show on this GPU, but it is there. ";
  return fmt::format("  wrong / right = {:.{}f}. {}{}\n", ratio, ratio < 1 ? 3 : 1,
                     harmless ? verdict : "", lesson.cause_and_cure);
}

}  // namespace

std::string account_of(const Lesson& lesson, const Demonstration& shown, const RankRow& gpu) {
  std::vector<std::vector<std::string>> lines;
  for (const char* side : {"wrong", "right", ""}) {
    for (const Shown& figure : shown.figures) {
      if (side_of(figure, lesson) == side) {
        lines.push_back(
            {"", side, figure.label, value_text(figure), remark_on(figure, lesson, gpu)});
      }
    }
  }
  std::string text =
      fmt::format("{}: {}\n{}", lesson.name, lesson.mistake, table_text(lines, "lllrl"));
  if (!shown.error.empty()) {
    text += fmt::format("  not measured in full: {}\n", printable(shown.error));
  }
  const auto wrong = std::ranges::find(shown.figures, lesson.wrong, &Shown::label);
  const auto right = std::ranges::find(shown.figures, lesson.right, &Shown::label);
  return wrong == shown.figures.end() || right == shown.figures.end()
             ? text
             : text + moral(lesson, *wrong, *right);
}

void enter_lesson(const Lesson& lesson, const Demonstration& shown, Record& record) {
  const auto enter = [&](const CaseRow& row, const Series& series) {
    Measured measured;
    add_row({.case_row = static_cast<int>(record.cases.size())}, series, measured);
    record.cases.push_back(row);
    record.add(std::move(measured));
  };
  const CaseRow common{
      .benchmark = "audit", .impl = "cuda", .variant = lesson.name, .role = Role::audit};
  for (const Shown& figure : shown.figures) {
    CaseRow row = common;
    row.bytes = figure.bytes;
    row.operations = figure.pixels;
    row.operation = figure.pixels > 0 ? "pixel" : "";
    const std::string side = side_of(figure, lesson);
    row.metric = side.empty() ? figure.label : side + ": " + figure.label;
    row.unit = figure.unit;
    row.headline = side.empty() ? 0 : 1;
    enter(row, {.first = figure.samples.front(),
                .samples = figure.samples,
                .outcome = plausibility(figure, record.ranks.front())});
  }
  if (!shown.error.empty()) {
    enter(common, {.outcome = {Status::skipped, shown.error}});
  }
}

}  // namespace gpumuster
