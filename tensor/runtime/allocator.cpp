#include "tensor/runtime/allocator.h"

#include <mutex>
#include <optional>

#include "base/cancellation.h"
#include "base/error.h"
#include "tensor/runtime/counters.h"
#include "tensor/runtime/side_stream.h"
#include "tensor/runtime/stream.h"

namespace impasto {

class Allocator {
 public:
  explicit Allocator(Device device) : default_pool_(device), stream_(get_stream(device)) {}

  static Allocator& get_instance(Device device) {
    // Never destroyed, because tensors with static storage duration may outlive any other object.
    static auto* cpu = new Allocator(Device::cpu);
    if (device == Device::cpu) return *cpu;
    static auto* gpu = new Allocator(Device::cuda);
    return *gpu;
  }

  std::shared_ptr<void> allocate(size_t bytes) {
    std::shared_ptr<Pool> private_pool = Pool::current();
    if (private_pool && private_pool->device_ != default_pool_.device_) private_pool = nullptr;
    const size_t size = stream_.get_block_size(bytes);

    const std::lock_guard lock(mutex_);
    std::optional<Block> block = private_pool ? take_free_block(*private_pool, size) : std::nullopt;
    if (!block) block = take_free_block(default_pool_, size);
    if (!block) block = allocate_new_block(size);
    allocated_bytes_ += block->size;
    peak_allocated_bytes_ = std::max(peak_allocated_bytes_, allocated_bytes_);
    return {block->memory, [this, private_pool, size = block->size](void* memory) {
              const std::lock_guard free_lock(mutex_);
              allocated_bytes_ -= size;
              (private_pool ? *private_pool : default_pool_).free_blocks_.emplace(size, memory);
            }};
  }

  void merge_pool(Pool& pool) {
    const std::lock_guard lock(mutex_);
    default_pool_.free_blocks_.merge(pool.free_blocks_);
  }

  size_t get_peak_reserved_bytes() {
    const std::lock_guard lock(mutex_);
    return peak_reserved_bytes_;
  }

 private:
  struct Block {
    size_t size;
    void* memory;
  };

  /// Removes and returns the smallest free block of `size` to get_max_reusable_size(size) bytes. Ties go to the most
  /// recently freed block, which may still be in cache.
  std::optional<Block> take_free_block(Pool& pool, size_t size) const {
    const auto best_fit = pool.free_blocks_.lower_bound(size);
    if (best_fit == pool.free_blocks_.end() || best_fit->first > stream_.get_max_reusable_size(size))
      return std::nullopt;
    const auto most_recent = pool.free_blocks_.extract(std::prev(pool.free_blocks_.upper_bound(best_fit->first)));
    return Block{most_recent.key(), most_recent.mapped()};
  }

  Block allocate_new_block(size_t size) {
    // Images of many sizes leave free blocks of many sizes. This bounds reserved memory by the peak allocation.
    constexpr size_t kHeadroomBytes = size_t{256} << 20;
    if (reserved_bytes_ > 3 * peak_allocated_bytes_ + kHeadroomBytes) release_free_blocks();
    void* memory = stream_.allocate(size);
    if (memory == nullptr) {
      release_free_blocks();
      memory = stream_.allocate(size);
    }
    require<OutOfMemory>(memory != nullptr,
                         "{} is out of memory: {} MiB are reserved for tensors, and allocating {} MiB more failed",
                         get_name(default_pool_.device_), reserved_bytes_ >> 20, size >> 20);
    ++get_counters().device_allocation_count;
    reserved_bytes_ += size;
    peak_reserved_bytes_ = std::max(peak_reserved_bytes_, reserved_bytes_);
    return {size, memory};
  }

  void release_free_blocks() {
    for (const auto& [size, memory] : default_pool_.free_blocks_) {
      stream_.release(memory);
      reserved_bytes_ -= size;
    }
    default_pool_.free_blocks_.clear();
  }

  std::mutex mutex_;
  Pool default_pool_;
  Stream& stream_;
  size_t reserved_bytes_ = 0, peak_reserved_bytes_ = 0, allocated_bytes_ = 0, peak_allocated_bytes_ = 0;
};

Pool::~Pool() {
  if (!free_blocks_.empty()) Allocator::get_instance(device_).merge_pool(*this);
}

std::shared_ptr<Pool>& Pool::current() {
  thread_local std::shared_ptr<Pool> pool;
  return pool;
}

std::shared_ptr<void> allocate(Device device, size_t bytes) {
  check_cancellation();
  std::shared_ptr<void> memory = Allocator::get_instance(device).allocate(std::max<size_t>(bytes, 1));
  side_stream::keep_alive(memory, bytes);
  return memory;
}

size_t get_peak_memory(Device device) { return Allocator::get_instance(device).get_peak_reserved_bytes(); }

}  // namespace impasto
