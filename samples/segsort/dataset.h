// Inputs to sort, with the result that a CPU sort gives. They are the same on every run.

#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

enum class Workload { kUniform, kSkewed, kFew, kLarge };

enum class KeyPattern {
  kRandom,
  kExtremes,  // Only the two least and two greatest values: many ties, and keys equal to padding.
};

struct KeyFormat {
  int bits = 32;
  bool descending = false;
  KeyPattern pattern = KeyPattern::kRandom;
};

struct Dataset {
  std::string name;
  KeyFormat format;
  std::vector<int> offsets;
  std::vector<std::byte> unsorted;
  std::vector<std::byte> sorted;

  int num_keys() const { return offsets.back(); }
  int num_segments() const { return static_cast<int>(offsets.size()) - 1; }
};

std::vector<int> segment_sizes(Workload workload);

Dataset make_dataset(std::string name, const std::vector<int>& sizes, KeyFormat format);

// Says where `result` first differs from the sorted keys, if it does.
std::optional<std::string> find_mismatch(const Dataset& dataset, const std::byte* result);
