#include "src/health/waivers.hpp"

#include <fmt/chrono.h>

#include <ctime>

namespace gpumuster {
namespace {

/// The one that lasts longest, even if it has ended. Null for none.
const Waiver* waiver_for(const Symptom& symptom, const std::string& node, const Site& site) {
  const Waiver* longest = nullptr;
  for (const Waiver& waiver : site.waivers) {
    if (symptom.verdict >= Verdict::warn && waiver.cause == rules().causes.at(symptom.code).cause &&
        matches(node, waiver.nodes) && (longest == nullptr || waiver.until > longest->until)) {
      longest = &waiver;
    }
  }
  return longest;
}

}  // namespace

std::vector<Symptom> without_waived(std::vector<Symptom> symptoms, const ComponentRow& component,
                                    const Site& site, std::vector<Finding>& waived) {
  const std::string today = fmt::format("{:%Y-%m-%d}", fmt::gmtime(std::time(nullptr)));
  std::vector<Symptom> counted;
  for (Symptom& symptom : symptoms) {
    const Waiver* const waiver = waiver_for(symptom, component.node, site);
    if (waiver != nullptr && waiver->until >= today) {
      symptom.verdict = Verdict::waived;
      symptom.sentence += fmt::format(" (waived until {}: {})", waiver->until, waiver->reason);
      waived.push_back(finding_of(symptom, component));
      continue;
    }
    if (waiver != nullptr) {
      symptom.sentence += fmt::format(" (its waiver ended on {})", waiver->until);
    }
    counted.push_back(std::move(symptom));
  }
  return counted;
}

}  // namespace gpumuster
