// What a site expects of its nodes, and which findings it has accepted for a time.
#pragma once

#include <string>
#include <vector>

namespace gpumuster {

/// Whether it fits one of those shell patterns, in either case.
bool matches(const std::string& value, const std::vector<std::string>& patterns);

/// One clause of the contract.
struct Expected {
  /// One of the rules' `clauses`.
  std::string key;
  /// Names or shell patterns.
  std::vector<std::string> nodes;
  /// One of these two is what it wants.
  std::vector<std::string> patterns;
  double number = 0;
};

struct Waiver {
  std::string cause;
  std::vector<std::string> nodes;
  /// Its last day in UTC, as 2030-03-01.
  std::string until;
  std::string reason;
};

struct Site {
  std::vector<Expected> expectations;
  std::vector<Waiver> waivers;
};

}  // namespace gpumuster
