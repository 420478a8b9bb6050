#include "pipelines/search/near_duplicates.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bitset>
#include <cmath>
#include <map>
#include <mutex>
#include <numbers>
#include <ranges>

#include "base/parallel.h"
#include "base/random.h"

namespace impasto {
namespace {

constexpr const char* kTask = "finding near-duplicates";
constexpr int kSignatureBitCount = 256, kKeyBitCount = 32;
/// Each table sorts the rows by other bits of their signatures, and compares each row with the next kWindowSize.
constexpr int kTableCount = 24;
constexpr size_t kWindowSize = 48;

/// The side of each random hyperplane that a row is on. Two signatures differ in proportion to their rows' angle.
using Signature = std::bitset<kSignatureBitCount>;

std::vector<float> compute_mean(const UnitVectorMatrix& matrix) {
  std::vector<int64_t> sums(matrix.width);
  for (size_t row = 0; row < matrix.row_count; ++row)
    std::ranges::transform(sums, matrix[row], sums.begin(), std::plus());
  std::vector<float> mean(matrix.width);
  const float scale = 1.0F / kUnitVectorScale / static_cast<float>(matrix.row_count);
  std::ranges::transform(sums, mean.begin(), [&](int64_t sum) { return static_cast<float>(sum) * scale; });
  return mean;
}

/// The hyperplanes pass through the rows' mean. Images with a common frame or backdrop lie in a narrow cone, which most
/// hyperplanes through the origin would not split.
std::vector<Signature> compute_signatures(const UnitVectorMatrix& matrix, const UnitVector& mean, Observer& observer) {
  Random random(0, RngStreamId("hyperplanes"));
  std::vector<UnitVector> normals;
  std::array<float, kSignatureBitCount> offsets{};
  for (float& offset : offsets) {
    std::vector<float> normal(matrix.width);
    for (float& value : normal) value = random.normal();
    offset = mean.norm * static_cast<float>(compute_dot_product(normals.emplace_back(normal).values, mean.values));
  }
  constexpr size_t kBlockSize = 1024;
  const auto block_count = static_cast<int64_t>((matrix.row_count + kBlockSize - 1) / kBlockSize);
  std::vector<Signature> signatures(matrix.row_count);
  std::atomic<int64_t> completed_count = 0;
  parallel_for(block_count, [&](int64_t block) {
    const size_t first = block * kBlockSize, end = std::min(first + kBlockSize, matrix.row_count);
    for (int bit = 0; bit < kSignatureBitCount; ++bit) {
      for (size_t row = first; row < end; ++row)
        signatures[row][bit] = static_cast<float>(compute_dot_product(matrix[row], normals[bit].values)) > offsets[bit];
    }
    observer.progress("hashing images", ++completed_count, block_count, "");
  });
  return signatures;
}

/// Returns the Hamming distance that a pair with `min_cosine` rarely exceeds: the mean plus four standard deviations.
size_t get_max_distance(float min_cosine, float mean_norm) {
  const double centered_cosine = 1 - (1 - min_cosine) / std::max(1.0 - mean_norm * mean_norm, 1e-6);
  const double probability = std::acos(std::max(centered_cosine, -1.0)) / std::numbers::pi;
  const double mean = kSignatureBitCount * probability;
  return static_cast<size_t>(std::ceil(mean + 4 * std::sqrt(mean * (1 - probability))));
}

/// Returns the rows, sorted by a random selection of their signatures' bits.
std::vector<uint32_t> sort_rows(const std::vector<Signature>& signatures, int table) {
  const std::vector<int> bits = Random(0, RngStreamId("key bits"), table).permutation(kSignatureBitCount);
  std::vector<uint64_t> keys(signatures.size());
  for (size_t row = 0; row < keys.size(); ++row) {
    uint64_t key = 0;
    for (int index = 0; index < kKeyBitCount; ++index)
      key = key << 1 | static_cast<uint64_t>(signatures[row][bits[index]]);
    keys[row] = key << 32 | row;
  }
  std::ranges::sort(keys);
  return {keys.begin(), keys.end()};  // Keeps the low 32 bits.
}

/// Union-find. A set's root is its smallest element, so the result does not depend on the order of the unions.
class DisjointSets {
 public:
  explicit DisjointSets(size_t size) : parents_(size) { std::ranges::iota(parents_, 0); }

  uint32_t find_root(uint32_t element) {
    while (parents_[element] != element) element = parents_[element] = parents_[parents_[element]];
    return element;
  }

  void merge(uint32_t a, uint32_t b) {
    const auto [root, child] = std::minmax({find_root(a), find_root(b)});
    parents_[child] = root;
  }

 private:
  std::vector<uint32_t> parents_;
};

}  // namespace

std::vector<std::vector<size_t>> find_near_duplicates(const UnitVectorMatrix& matrix, float min_cosine,
                                                      const PairFilter& filter, Observer& observer) {
  if (matrix.row_count < 2) return {};
  const UnitVector mean(compute_mean(matrix));
  const std::vector<Signature> signatures = compute_signatures(matrix, mean, observer);
  const size_t max_distance = get_max_distance(min_cosine, mean.norm);

  DisjointSets all_sets(matrix.row_count);
  std::mutex mutex;
  int completed_count = 0;
  parallel_for(kTableCount, [&](int64_t table) {
    const std::vector<uint32_t> rows = sort_rows(signatures, static_cast<int>(table));
    std::vector<Signature> sorted_signatures(rows.size());
    std::ranges::transform(rows, sorted_signatures.begin(), [&](uint32_t row) { return signatures[row]; });
    DisjointSets sets(rows.size());
    for (size_t first = 0; first < rows.size(); ++first) {
      for (size_t second = first + 1; second < std::min(first + 1 + kWindowSize, rows.size()); ++second) {
        if ((sorted_signatures[first] ^ sorted_signatures[second]).count() > max_distance) continue;
        const uint32_t a = rows[first], b = rows[second];
        if (sets.find_root(a) == sets.find_root(b)) continue;
        const float cosine = compute_cosine(matrix[a], matrix[b]);
        if (cosine >= min_cosine && filter(a, b, cosine)) sets.merge(a, b);
      }
    }
    const std::scoped_lock lock(mutex);
    for (uint32_t row = 0; row < rows.size(); ++row) all_sets.merge(row, sets.find_root(row));
    observer.progress(kTask, ++completed_count, kTableCount, "");
  });

  std::map<size_t, std::vector<size_t>> groups;
  for (uint32_t row = 0; row < matrix.row_count; ++row) {
    if (const size_t root = all_sets.find_root(row); root != row)
      groups.try_emplace(root, std::vector{root}).first->second.push_back(row);
  }
  return {std::from_range, groups | std::views::values | std::views::as_rvalue};
}

}  // namespace impasto
