#include "kernels/common/tuning_cache.h"

#include <algorithm>
#include <cctype>

#include "base/user_cache.h"

namespace impasto::kernels {
namespace {

std::string format_entry(const TuningCache::Signature& signature, size_t choice) {
  std::string text = fmt::format("{} of", choice);
  for (const size_t engine : signature) text += fmt::format(" {}", engine);
  return text + "\n";
}

}  // namespace

TuningCache::TuningCache(const fs::path& directory, std::string platform) {
  std::ranges::replace_if(platform, [](unsigned char character) { return std::isalnum(character) == 0; }, '_');
  if (!directory.empty()) directory_ = directory / platform;
}

fs::path TuningCache::get_default_directory() { return get_user_cache_directory("tuning"); }

std::optional<size_t> TuningCache::find(const ConvProblem& problem, const Signature& signature) const try {
  const std::string contents = directory_.empty() ? "" : read_file(get_file_path(problem));
  for (size_t choice = 0; choice < signature.size(); ++choice) {
    if (contents == format_entry(signature, choice)) return choice;
  }
  return std::nullopt;
} catch (const UnreadableFile&) {
  return std::nullopt;
}

void TuningCache::store(const ConvProblem& problem, const Signature& signature, size_t choice) const try {
  if (!directory_.empty()) write_file(get_file_path(problem), format_entry(signature, choice));
} catch (const Error&) {
  return;
}

fs::path TuningCache::get_file_path(const ConvProblem& problem) const {
  return directory_ / fmt::format("{}-{}-{}x{}x{}x{}-{}x{}x{}-stride{}-pad{}-groups{}{}{}{}",
                                  problem.get_launch_info().name, get_name(problem.dtype), problem.batch_size,
                                  problem.height, problem.width, problem.in_channels, problem.out_channels,
                                  problem.filter_height, problem.filter_width, problem.stride, problem.pad,
                                  problem.groups, problem.bias ? "-bias" : "", problem.residual ? "-residual" : "",
                                  problem.relu ? "-relu" : "");
}

}  // namespace impasto::kernels
