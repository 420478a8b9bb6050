#include "experiments/recognition/rows.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "experiments/experiment.h"

namespace impasto {

const std::vector<RecognitionRow>& get_all_recognition_rows() {
  using enum RecognitionRow::Art;
  static const std::vector<RecognitionRow> rows{{"photo-only", "photo-only", none},
                                                {"gfk", "gfk"},
                                                {"dann", "dann"},
                                                {"drcn", "drcn"},
                                                {"rtn", "rtn"},
                                                {"castrejon", "castrejon", none},
                                                {"pixelda", "pixelda"},
                                                {"style-johnson", "style-johnson"},
                                                {"style", "style"},
                                                {"self-training", "self-training", all, ""},
                                                {"target-labels", "photo-only", labeled},
                                                {"johnson-random", "style-johnson", ten_random, "ablations"},
                                                {"ten-selected", "style", ten_selected, "ablations"},
                                                {"ten-random", "style", ten_random, "ablations"},
                                                {"no-domain-head", "style", all, "ablations", "domain_weight = 0"},
                                                {"stylized-only", "style", all, "ablations", "stylized_share = 1"},
                                                {"edges", "edges", none, "ablations"}};
  return rows;
}

std::vector<RecognitionRow> select_recognition_rows(const std::vector<std::string>& names) {
  std::vector<RecognitionRow> rows = get_all_recognition_rows();
  std::vector<std::string> valid_names{"table", "ablations"};
  for (const RecognitionRow& row : rows) valid_names.push_back(row.name);
  for (const std::string& name : names) {
    reject_renamed_method(name);
    require<UsageError>(std::ranges::contains(valid_names, name), "the methods are {}, not \"{}\"",
                        join_truncated(valid_names, valid_names.size()), name);
  }
  const auto is_selected = [&](const std::string& name) {
    return names.empty() ? name == "table" : std::ranges::contains(names, name);
  };
  std::erase_if(rows, [&](const RecognitionRow& row) { return !is_selected(row.name) && !is_selected(row.group); });
  return rows;
}

double get_published_accuracy(const std::string& row, const std::string& dataset_name, const std::string& domain) {
  constexpr std::array kColumns{"pacs/art_painting", "pacs/cartoon",     "pacs/sketch",
                                "caspa/painting",    "caspa/cartoon",    "caspa/sketch",
                                "sketchy/sketch",    "cmplaces/clipart", "cmplaces/sketch"};
  // Top-1 accuracy in percent. 0 marks a result that the paper does not report.
  static const std::map<std::string, std::array<double, kColumns.size()>> accuracies{
      {"photo-only", {56.0, 27.6, 32.8, 66.3, 22.2, 39.8, 9.3, 6.89, 2.13}},
      {"gfk", {48.7, 31.0, 30.5, 30.9, 20.0, 46.3, 11.2}},
      {"dann", {62.4, 63.8, 35.1, 65.2, 25.1, 20.2, 11.2}},
      {"drcn", {45.3, 56.1, 37.1, 63.1, 38.8, 41.8, 22.5}},
      {"rtn", {61.4, 66.8, 41.7, 62.8, 42.5, 49.7, 30.3, 7.27, 4.02}},
      {"castrejon", {58.0, 29.3, 32.8, 62.8, 23.1, 45.8, 8.5}},
      {"pixelda", {60.9, 47.2, 55.9, 66.6, 40.8, 48.2, 28.4, 8.39, 4.64}},
      {"style-johnson", {62.4, 48.5, 65.3, 67.7, 40.6, 62.5, 32.6, 8.47, 4.79}},
      {"style", {61.9, 48.0, 68.9, 69.8, 46.4, 50.1, 23.4, 8.85, 4.56}},
      {"target-labels", {86.3, 92.7, 92.1, 84.2, 74.1, 91.7, 82.2, 59.37, 31.20}},
      {"johnson-random", {0, 42.5, 56.9}}};
  const auto column = std::ranges::find(kColumns, dataset_name + "/" + domain) - kColumns.begin();
  const double percent = accuracies.contains(row) ? accuracies.at(row).at(column) : 0;
  return percent > 0 ? percent / 100 : NAN;
}

}  // namespace impasto
