// The host side of the LRB sort: lays out temporary storage, sizes the grids and launches.

#include <algorithm>

#include "lrb/binning.cuh"
#include "lrb/lrb.h"
#include "lrb/overflow.cuh"
#include "lrb/tiers.cuh"
#include "nvtx_range.h"

#define LRB_TRY(call)                       \
  do {                                      \
    const cudaError_t error = (call);       \
    if (error != cudaSuccess) return error; \
  } while (false)

namespace lrb {
namespace {

constexpr std::size_t kAlignment = 256;
constexpr std::size_t kSharedBytesWithoutOptIn = 48 * 1024;

// Byte offsets into the temporary storage, which starts with the counters.
struct Layout {
  std::size_t segment_ids;
  std::size_t overflow_tiles;
  std::size_t scratch;
  std::size_t end;
  int max_overflow_tiles;
};

constexpr std::size_t aligned(std::size_t bytes) {
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

template <class Key>
Layout make_layout(int num_keys, int num_segments) {
  const int max_long_segments = num_keys / (kLargestBinKeys<Key> + 1);
  const int scratch_keys = max_long_segments > 0 ? num_keys : 0;

  Layout layout{};
  // Each long segment may end in a partial tile.
  layout.max_overflow_tiles = scratch_keys / kOverflowTileKeys + max_long_segments;
  layout.segment_ids = aligned(sizeof(Counters));
  layout.overflow_tiles = layout.segment_ids + aligned(num_segments * sizeof(int));
  layout.scratch =
      layout.overflow_tiles + aligned(layout.max_overflow_tiles * sizeof(OverflowTile));
  layout.end = layout.scratch + scratch_keys * sizeof(Key);
  return layout;
}

template <class Kernel>
cudaError_t count_blocks(Grid grid, Kernel kernel, int threads, std::size_t shared_bytes,
                         int& blocks) {
  int sms = 1;
  if (grid.unit != Grid::Unit::kBlocks) {
    int device = 0;
    LRB_TRY(cudaGetDevice(&device));
    LRB_TRY(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, device));
  }
  int per_sm = 1;
  if (grid.unit == Grid::Unit::kWaves) {
    LRB_TRY(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, kernel, threads, shared_bytes));
  }
  blocks = grid.count * sms * per_sm;
  return cudaSuccess;
}

cudaError_t launch_binning(const Segments& segments, const Bins& bins, cudaStream_t stream) {
  const int blocks = ceil_div(segments.count, kBinningThreads);
  LRB_TRY(cudaMemsetAsync(bins.counters, 0, sizeof(Counters), stream));
  count_kernel<<<blocks, kBinningThreads, 0, stream>>>(segments, bins.counters);
  prefix_kernel<<<1, kPrefixThreads, 0, stream>>>(bins.counters);
  scatter_kernel<<<blocks, kBinningThreads, 0, stream>>>(segments, bins);
  return cudaGetLastError();
}

template <class Key>
cudaError_t launch_overflow(Problem<Key> problem, Bins bins, Key* scratch, int max_tiles,
                            const Options& options, cudaStream_t stream) {
  if (options.overflow == Overflow::kReadback) {
    OverflowSummary overflow{};
    LRB_TRY(cudaMemcpyAsync(&overflow, &bins.counters->overflow, sizeof(overflow),
                            cudaMemcpyDeviceToHost, stream));
    LRB_TRY(cudaStreamSynchronize(stream));
    if (overflow.tiles == 0) return cudaSuccess;
    max_tiles = overflow.tiles;
  }

  const auto kernel = overflow_kernel<Key>;
  int wave = 0;
  LRB_TRY(count_blocks({Grid::Unit::kWaves, 1}, kernel, kOverflowThreads, 0, wave));
  const int blocks = std::min({wave, max_tiles, options.max_overflow_blocks});
  void* arguments[] = {&problem, &bins, &scratch};
  return cudaLaunchCooperativeKernel(kernel, blocks, kOverflowThreads, arguments, 0, stream);
}

template <class Tier, class Key>
cudaError_t launch_tier(const Problem<Key>& problem, const Bins& bins, const Options& options,
                        cudaStream_t stream) {
  using TierPolicy = Policy<Key, Tier>;
  constexpr std::size_t kSharedBytes = TierPolicy::kSharedBytes;
  const auto kernel = tier_kernel<TierPolicy>;
  if (kSharedBytes > kSharedBytesWithoutOptIn) {
    LRB_TRY(
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes));
  }
  int blocks = 0;
  LRB_TRY(
      count_blocks(options.tier_grids[Tier::kIndex], kernel, Tier::kThreads, kSharedBytes, blocks));
  kernel<<<blocks, Tier::kThreads, kSharedBytes, stream>>>(problem, bins, options.block_counts);
  return cudaGetLastError();
}

// Inlined, because a tail call from sort_keys would take that name off the stack.
template <class Key>
__forceinline__ cudaError_t dispatch(void* temp, std::size_t& temp_bytes, const Key* in, Key* out,
                                     int num_keys, int num_segments, const int* offsets,
                                     bool descending, const Options& options, cudaStream_t stream) {
  if (num_keys < 0 || num_segments < 0) return cudaErrorInvalidValue;
  const Layout layout = make_layout<Key>(num_keys, num_segments);
  if (temp == nullptr) {
    temp_bytes = layout.end;
    return cudaSuccess;
  }
  if (temp_bytes < layout.end) return cudaErrorInvalidValue;

  const NvtxRange range("lrb::sort");
  if (num_segments == 0) return cudaSuccess;

  char* const base = static_cast<char*>(temp);
  const Bins bins{reinterpret_cast<Counters*>(base),
                  reinterpret_cast<int*>(base + layout.segment_ids),
                  reinterpret_cast<OverflowTile*>(base + layout.overflow_tiles)};
  const Segments segments{offsets, static_cast<unsigned>(num_segments), kLargestBinKeys<Key>};
  const Problem<Key> problem{in, out, offsets, descending ? ~Key{0} : Key{0}};

  LRB_TRY(launch_binning(segments, bins, stream));
  if (layout.max_overflow_tiles > 0) {
    Key* const scratch = reinterpret_cast<Key*>(base + layout.scratch);
    LRB_TRY(launch_overflow(problem, bins, scratch, layout.max_overflow_tiles, options, stream));
  }
  LRB_TRY(launch_tier<WarpTier>(problem, bins, options, stream));
  LRB_TRY(launch_tier<SmallTier>(problem, bins, options, stream));
  LRB_TRY(launch_tier<LargeTier>(problem, bins, options, stream));
  return cudaSuccess;
}

}  // namespace

cudaError_t sort_keys(void* temp, std::size_t& temp_bytes, const std::uint32_t* in,
                      std::uint32_t* out, int num_keys, int num_segments, const int* offsets,
                      bool descending, const Options& options, cudaStream_t stream) {
  return dispatch(temp, temp_bytes, in, out, num_keys, num_segments, offsets, descending, options,
                  stream);
}

cudaError_t sort_keys(void* temp, std::size_t& temp_bytes, const std::uint64_t* in,
                      std::uint64_t* out, int num_keys, int num_segments, const int* offsets,
                      bool descending, const Options& options, cudaStream_t stream) {
  return dispatch(temp, temp_bytes, in, out, num_keys, num_segments, offsets, descending, options,
                  stream);
}

}  // namespace lrb
