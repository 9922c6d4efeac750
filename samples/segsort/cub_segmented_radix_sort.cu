#include <cstdint>
#include <cub/device/device_segmented_radix_sort.cuh>

#include "backends.h"

template <class Key>
static cudaError_t run(void* temp, std::size_t& temp_bytes, const SortInput& input) {
  const Key* in = static_cast<const Key*>(input.in);
  Key* out = static_cast<Key*>(input.out);
  if (input.descending) {
    return cub::DeviceSegmentedRadixSort::SortKeysDescending(
        temp, temp_bytes, in, out, input.num_keys, input.num_segments, input.offsets,
        input.offsets + 1, 0, input.key_bits, input.stream);
  }
  return cub::DeviceSegmentedRadixSort::SortKeys(
      temp, temp_bytes, in, out, input.num_keys, input.num_segments, input.offsets,
      input.offsets + 1, 0, input.key_bits, input.stream);
}

cudaError_t run_segmented_radix_sort(void* temp, std::size_t& temp_bytes, const SortInput& input) {
  return input.key_bits == 32 ? run<std::uint32_t>(temp, temp_bytes, input)
                              : run<std::uint64_t>(temp, temp_bytes, input);
}
