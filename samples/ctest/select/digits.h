// A key as digits, most significant first. Plain C++, so it is tested without a GPU.

#pragma once

#include <cstdint>

namespace radix_select {

constexpr int kDigitBits = 8;
constexpr int kDigitValues = 1 << kDigitBits;
constexpr int kPasses = 32 / kDigitBits;

struct Digit {
  int shift;
  std::uint32_t higher_mask;  // The digits of the passes before.
};

constexpr Digit digit_of_pass(int pass) {
  const int shift = 32 - (pass + 1) * kDigitBits;
  return {shift, pass == 0 ? 0 : ~std::uint32_t{0} << (shift + kDigitBits)};
}

}  // namespace radix_select
