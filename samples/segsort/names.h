// The words for each choice, shared by the command line and the reports.

#pragma once

#include <string>
#include <utility>
#include <vector>

#include "runner.h"

template <class Value>
using Names = std::vector<std::pair<std::string, Value>>;

inline const Names<Backend> kBackendNames = {
    {"cub", Backend::kCub}, {"radix", Backend::kRadix}, {"lrb", Backend::kLrb}};
inline const Names<Workload> kWorkloadNames = {{"uniform", Workload::kUniform},
                                               {"skewed", Workload::kSkewed},
                                               {"few", Workload::kFew},
                                               {"large", Workload::kLarge}};
inline const Names<Mode> kModeNames = {{"direct", Mode::kDirect}, {"captured", Mode::kCaptured}};
inline const Names<int> kBitsNames = {{"32", 32}, {"64", 64}};
inline const Names<bool> kDirectionNames = {{"ascending", false}, {"descending", true}};
inline const Names<lrb::Overflow> kOverflowNames = {{"readback", lrb::Overflow::kReadback},
                                                    {"device", lrb::Overflow::kDevice}};
inline const Names<lrb::Grid::Unit> kGridUnitNames = {{"sm", lrb::Grid::Unit::kPerSm},
                                                      {"waves", lrb::Grid::Unit::kWaves},
                                                      {"blocks", lrb::Grid::Unit::kBlocks}};
inline const Names<Status> kStatusNames = {{"ok", Status::kOk},
                                           {"wrong_result", Status::kWrongResult},
                                           {"capture_failed", Status::kCaptureFailed}};
inline const char* const kTierNames[lrb::kTiers] = {"warp", "small", "large"};

template <class Value>
std::string name_of(const Names<Value>& names, Value value) {
  for (const auto& [name, named] : names) {
    if (named == value) return name;
  }
  throw std::logic_error("a value has no name");
}

inline std::string name_of(lrb::Grid grid) {
  return name_of(kGridUnitNames, grid.unit) + ":" + std::to_string(grid.count);
}
