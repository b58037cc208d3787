#include "src/health/finding.hpp"

#include <fmt/core.h>

#include <array>

namespace gpumuster {

Finding finding_of(const Symptom& symptom, const ComponentRow& component) {
  if (symptom.code.empty()) {
    return {.verdict = symptom.verdict, .component = component, .message = symptom.sentence};
  }
  const CauseRule& rule = rules().causes.at(symptom.code);
  return {symptom.verdict, component, rule.cause, rule.action, symptom.sentence, symptom.set_up};
}

Symptom symptom_of(const Outcome& outcome, Subject subject) {
  if (!is_finding(outcome.status)) {
    return {};
  }
  const StatusRule& rule = rules().statuses.at(std::string(name_of(outcome.status)));
  const CudaErrorRule error = rule_for_cuda_error(outcome.cuda_error);
  if (error.cause.empty()) {
    const std::array causes{rule.cause, rule.cause_without_gpu, rule.cause_on_host};
    return {rule.verdict, causes.at(static_cast<std::size_t>(subject)), outcome.message};
  }
  return {error.set_up == SetUpFault::always ? Verdict::inconclusive : rule.verdict, error.cause,
          outcome.message, error.set_up};
}

std::string advice_text(const Finding& finding) {
  if (finding.cause.empty()) {
    return "";
  }
  const std::string advice =
      finding.verdict == Verdict::waived ? "" : ". " + rules().actions.at(finding.action);
  return fmt::format("{} [cause: {}, action: {}]", advice, finding.cause, finding.action);
}

}  // namespace gpumuster
