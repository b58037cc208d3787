// What `check` prints. `node_fault` is empty unless the node as a whole fails.
#pragma once

#include <string>
#include <vector>

#include "src/health/judgement.hpp"

namespace gpumuster {

void print_json(const std::string& node, const std::string& node_fault,
                const std::vector<Examination>& gpus, bool failed);
void print_lines(const std::string& node, const std::string& node_fault,
                 const std::vector<Examination>& gpus);

}  // namespace gpumuster
