#include "src/commands/commands.hpp"

int main(int count, char** arguments) {
  return gpumuster::run_program({arguments + 1, arguments + count}, gpumuster::Environment::real());
}
