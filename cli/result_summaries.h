// Converts the results that several commands print.
#pragma once

#include "cli/summary.h"

namespace impasto {
struct AdaptResult;
struct Evaluation;
struct StylizeResult;
struct IndexSummary;
struct SearchSummary;
struct PredictResult;
struct TrainingSummary;
}  // namespace impasto

namespace impasto::cli {

Summary to_summary(const AdaptResult& result);
Summary to_summary(const StylizeResult& result);
Summary to_summary(const TrainingSummary& training);
Summary to_summary(const PredictResult& result);
Summary to_summary(const Evaluation& evaluation);
Summary to_summary(const IndexSummary& index);
Summary to_summary(const SearchSummary& search);

}  // namespace impasto::cli
