// Sorts one run of keys with a group of threads, from part of a warp up to a whole block.

#pragma once

#include <cub/block/block_merge_sort.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <type_traits>

namespace lrb {

// CUB's block merge sort, for several groups that share one block and its barrier.
template <class Key, int Threads, int Items>
class LockstepMergeSort
    : public cub::BlockMergeSortStrategy<Key, cub::NullType, Threads, Items,
                                         LockstepMergeSort<Key, Threads, Items>> {
  using Base = cub::BlockMergeSortStrategy<Key, cub::NullType, Threads, Items, LockstepMergeSort>;

 public:
  __device__ explicit LockstepMergeSort(typename Base::TempStorage& storage)
      : Base(storage, threadIdx.x % Threads) {}

  __device__ void SyncImplementation() const { __syncthreads(); }
};

// Every thread of the block must make each call: a group with nothing to do passes a size of 0.
template <class Key, int Threads, int Items>
class TileSort {
  static_assert(std::is_unsigned_v<Key>);
  static_assert(Items % 2 == 1, "an odd stride keeps threads on different shared memory banks");

  static constexpr bool kWithinWarp = Threads <= 32;
  using MergeSort = std::conditional_t<kWithinWarp, cub::WarpMergeSort<Key, Items, Threads>,
                                       LockstepMergeSort<Key, Threads, Items>>;

 public:
  static constexpr int kCapacity = Threads * Items;

  // Padding sorts last. A real key may equal it, but then either one is the right output.
  static constexpr Key kPadding = ~Key{0};

  union Storage {
    typename MergeSort::TempStorage merge_sort;
    Key keys[kCapacity];
  };

  __device__ TileSort(Storage& storage, Key flip) : storage_(storage), flip_(flip) {}

  __device__ __forceinline__ void sort(const Key* in, Key* out, int size) {
    Key keys[Items];
#pragma unroll
    for (int item = 0; item < Items; ++item) {
      const int i = item * Threads + rank();
      keys[item] = i < size ? in[i] ^ flip_ : kPadding;
    }
    MergeSort(storage_.merge_sort).Sort(keys, Less{});
    store(keys, out, size);
  }

  // Each thread holds consecutive keys, so they go through shared memory to be written coalesced.
  // The storage may still be in use on entry, and is free on return.
  __device__ __forceinline__ void store(const Key (&keys)[Items], Key* out, int size) {
    sync();
#pragma unroll
    for (int item = 0; item < Items; ++item) {
      storage_.keys[rank() * Items + item] = keys[item];
    }
    sync();
#pragma unroll
    for (int item = 0; item < Items; ++item) {
      const int i = item * Threads + rank();
      if (i < size) out[i] = storage_.keys[i] ^ flip_;
    }
    sync();
  }

 private:
  struct Less {
    __device__ bool operator()(Key a, Key b) const { return a < b; }
  };

  __device__ static int rank() { return threadIdx.x % Threads; }

  __device__ static void sync() {
    if constexpr (kWithinWarp) {
      __syncwarp();
    } else {
      __syncthreads();
    }
  }

  Storage& storage_;
  Key flip_;
};

}  // namespace lrb
