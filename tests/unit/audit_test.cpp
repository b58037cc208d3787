#include <algorithm>

#include "src/audit/account.hpp"
#include "tests/unit/expect.hpp"

namespace gpumuster {
namespace {

TEST(Audit, SaysWhenAMistakeDidNoHarm) {
  const Lesson& lesson = lessons().front();
  EXPECT_HAS(account_of(lesson, {{{lesson.wrong, {1.0}}, {lesson.right, {1.02}}}}, {}),
             "did no harm");
  EXPECT_EQ(
      account_of(lesson, {{{lesson.wrong, {1.0}}, {lesson.right, {2.0}}}}, {}).find("no harm"),
      std::string::npos);
  EXPECT_HAS(
      account_of(lesson, {{{lesson.wrong, {9.0}, "count"}, {lesson.right, {9.0}, "count"}}}, {}),
      "race did not show");
  EXPECT_HAS(account_of(lesson, {.error = "no JIT"}, {}), "not measured in full: no JIT");
}

TEST(Audit, SaysWhenTheSecondRaceDidNotShow) {
  const Lesson& lesson = *std::ranges::find(lessons(), "racy-reduction", &Lesson::name);
  EXPECT_HAS(account_of(lesson, {{{lesson.elusive, {0.0}, "count"}}}, {}), "did not show");
  EXPECT_EQ(account_of(lesson, {{{lesson.elusive, {3.0}, "count"}}}, {}).find("did not show"),
            std::string::npos);
}

TEST(Audit, AnImplausibleFigureIsARowAndNoFinding) {
  Record record{.ranks = {{.peak_bandwidth = 1e12, .l2_bytes = 1e6}}};
  enter_lesson(lessons().front(), {{{.label = "x", .samples = {1e-6}, .bytes = 1'000'000'000}}},
               record);
  EXPECT_EQ(record.results.at(0).status, Status::implausible);
  EXPECT_FALSE(record.has_fault());
}

}  // namespace

}  // namespace gpumuster
