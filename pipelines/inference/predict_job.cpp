#include "pipelines/inference/predict_job.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace impasto {
namespace {

constexpr std::array<std::string_view, 5> kFormatNames{"", "xmp", "iiif", "label-studio", "coco"};

}  // namespace

OutputFormat parse_output_format(const std::string& name) {
  const auto* found = std::ranges::find(kFormatNames, to_lower(name));
  require<UsageError>(found != kFormatNames.end(),
                      "--format is {}, expected xmp, iiif, label-studio or coco. For CSV or JSON, omit it and let the "
                      "output's name end in .csv, .jsonl or .json",
                      name);
  return static_cast<OutputFormat>(found - kFormatNames.begin());
}

std::string_view get_format_name(OutputFormat format) { return kFormatNames.at(std::to_underlying(format)); }

}  // namespace impasto
