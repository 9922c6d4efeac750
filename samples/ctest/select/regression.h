// Regressions to plant in kth_smallest at run time, by SELECT_REGRESSION=NAME. None changes a
// result, so the tests themselves still pass: only a check of the launches notices.

#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

namespace radix_select {

enum class Regression { kNone, kExtraKernel, kHostWait, kReadBack, kBlockSize, kReplayDiffers };

constexpr std::pair<std::string_view, Regression> kRegressions[] = {
    {"extra-kernel", Regression::kExtraKernel},      // Clears the state a second time.
    {"host-wait", Regression::kHostWait},            // Waits for the stream after the second pass.
    {"read-back", Regression::kReadBack},            // Copies the answer so far to the host there.
    {"block-size", Regression::kBlockSize},          // Runs the third pass with smaller blocks.
    {"replay-differs", Regression::kReplayDiffers},  // Under capture, clears with a kernel instead.
};

inline Regression planted_regression() {
  const char* const wanted = std::getenv("SELECT_REGRESSION");
  if (wanted == nullptr || *wanted == '\0') return Regression::kNone;
  for (const auto& [name, regression] : kRegressions) {
    if (name == wanted) return regression;
  }
  std::fprintf(stderr, "SELECT_REGRESSION=%s is not one of:", wanted);
  for (const auto& known : kRegressions) std::fprintf(stderr, " %s", known.first.data());
  std::fprintf(stderr, "\n");
  std::exit(2);
}

}  // namespace radix_select
