// The command line.

#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "runner.h"

extern const char kUsage[];

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Options {
  bool help = false;
  bool self_test = false;
  bool json = false;
  std::vector<Workload> workloads;
  KeyFormat format;
  std::vector<Case> cases;  // Each runs on every workload.
};

Options parse_options(const std::vector<std::string>& arguments);
