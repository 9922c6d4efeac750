// A test that never starts CUDA, as most projects have among their GPU tests.

#include "digits.h"

#include <cstdio>
#include <cstdlib>

int main() {
  using namespace radix_select;
  std::uint32_t covered = 0;
  for (int pass = 0; pass < kPasses; ++pass) {
    const Digit digit = digit_of_pass(pass);
    if (digit.higher_mask != covered) {
      std::fprintf(stderr, "pass %d masks %08x, not %08x\n", pass, digit.higher_mask, covered);
      return EXIT_FAILURE;
    }
    covered |= std::uint32_t{kDigitValues - 1} << digit.shift;
  }
  if (covered != ~std::uint32_t{0}) {
    std::fprintf(stderr, "the passes cover only %08x\n", covered);
    return EXIT_FAILURE;
  }
  std::puts("digits: ok");
  return EXIT_SUCCESS;
}
