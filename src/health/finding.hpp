#pragma once

#include <cstdint>
#include <string>

#include "src/record/record.hpp"
#include "src/rules/rules.hpp"

namespace gpumuster {

/// One thing that speaks against a GPU or a node.
struct Symptom {
  Verdict verdict = Verdict::pass;
  /// A key of the rules' causes.
  std::string code;
  std::string sentence;
  SetUpFault set_up = SetUpFault::never;
};

/// A verdict on a component, with its cause and what to do. A pass has neither.
struct Finding {
  Verdict verdict = Verdict::pass;
  ComponentRow component;
  std::string cause;
  std::string action;
  std::string message;
  /// Whether the build or the job may be at fault, and not the component.
  SetUpFault set_up = SetUpFault::never;
};

Finding finding_of(const Symptom& symptom, const ComponentRow& component);

/// What had the status: a GPU, a rank or node that lacks its GPU, or work on the host.
enum class Subject : std::uint8_t { gpu, no_gpu, host };

/// What the status of a rank or a node says. `Verdict::pass` for one that is no finding.
Symptom symptom_of(const Outcome& outcome, Subject subject);

/// The advice, and the codes of the cause and the action: what ends a finding's line.
std::string advice_text(const Finding& finding);

}  // namespace gpumuster
