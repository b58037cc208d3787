#include "src/benchmarks/exchange_cases.hpp"

#include <utility>

#include "src/benchmarks/checks.hpp"
#include "src/nccl/team_fault.hpp"

namespace gpumuster {

Case exchange_case(const std::string& impl, const std::string& variant, const std::string& scope,
                   Index words, ExchangePlan plan) {
  const Index bytes = words * Index{sizeof(Word)};
  const bool is_in_node = scope == scope::pair || scope == scope::node;
  return {.row = {.impl = impl,
                  .variant = variant,
                  .elements = words,
                  .bytes = bytes,
                  .resource = is_in_node ? Resource::gpu_link : Resource::network,
                  .scope = scope},
          .metrics = {{.name = "device",
                       .interval = Interval::device,
                       .role = Role::team,
                       .has_rate = true,
                       .headline = true}},
          .exchange = std::make_shared<ExchangePlan>(std::move(plan)),
          .memory_bytes = 2.0 * static_cast<double>(bytes)};
}

Case skipped_exchange_case(const std::string& impl, const std::string& reason) {
  Case made = exchange_case(impl, "", scope::node, 0, {});
  made.exchange = nullptr;
  made.skip_reason = reason;
  return made;
}

void expect_kept(Index changed) { expect_none(changed, "input elements changed in memory"); }

void expect_arrived(Index wrong, Index of) {
  if (wrong != 0) {
    throw TeamFault(Status::wrong, fmt::format("{} of {} elements arrived wrong", wrong, of));
  }
}

}  // namespace gpumuster
