#include "experiments/recognition/recognition.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "base/directory_walk.h"
#include "base/text.h"
#include "distributed/sharding.h"
#include "experiments/recipe_guard.h"
#include "experiments/recognition/datasets.h"
#include "experiments/recognition/rows.h"
#include "pipelines/adapt.h"
#include "pipelines/common/migrations.h"
#include "pipelines/evaluation/classification_metrics.h"
#include "pipelines/select_styles.h"

namespace impasto {
namespace {

using Art = RecognitionRow::Art;

struct Cell {
  const RecognitionRow& row;
  const std::string& domain;
  int seed;
};

class ExperimentRunner {
 public:
  ExperimentRunner(const Recognition& experiment, const Runtime& runtime, Observer& observer)
      : experiment_(experiment),
        runtime_(runtime),
        observer_(observer),
        rows_(select_recognition_rows(experiment.methods)),
        columns_(get_art_domains(experiment.dataset_name)) {
    std::set<std::string> methods;
    for (const RecognitionRow& row : get_all_recognition_rows()) methods.insert(row.method);
    experiment.validate_options({methods.begin(), methods.end()});
    for (const RecognitionRow& row : rows_)
      experiment.validate_recipe("recognition", get_method_definition(row.method, Dataset::Labels::classes));
    run_on_root_rank([&] { require_same_recipe(); });
    for (const std::string& name : experiment.domains.empty() ? columns_ : experiment.domains) {
      require<UsageError>(std::ranges::contains(columns_, name), "the domains are {}, not \"{}\"",
                          join_truncated(columns_, columns_.size()), name);
      domains_[name] = open_domain(experiment, name, observer);
    }
    photos_ = open_domain(experiment, "photo", observer).training;
    for (const auto& [name, domain] : domains_) remap_class_labels(domain.test, photos_.classes);  // Fail early.
  }

  ResultsTable run() const {
    download_for_all_ranks(get_network_names(), observer_);
    const bool is_writer = is_root_rank();
    const std::vector<std::vector<Cell>> runs = group_cells_by_run();
    run_sharded(runs.size(), [&](size_t run) {
      for (const Cell& cell : runs[run]) {
        run_cell(cell);
        if (is_writer) make_table().write_to(experiment_.output);
      }
    });
    run_on_root_rank([&] { make_table().write_to(experiment_.output); });
    return make_table();
  }

 private:
  Recipe make_recipe(const std::string& method, int seed = 0) const {
    return experiment_.make_recipe("recognition", get_method_definition(method, Dataset::Labels::classes), seed);
  }

  Recipe make_cell_recipe(const Cell& cell) const {
    Recipe recipe = make_recipe(cell.row.method, cell.seed);
    recipe.override_with(Recipe::parse(cell.row.settings, cell.row.name));
    return recipe;
  }

  /// Checks every cell that make_table() would include.
  void require_same_recipe() const {
    RecipeSchema selected_schema;
    for (const RecognitionRow& row : rows_)
      selected_schema.add_keys(get_method_definition(row.method, Dataset::Labels::classes).schema);
    for (const auto& [row, domain, seed] :
         std::views::cartesian_product(get_all_recognition_rows(), columns_, experiment_.get_seeds())) {
      const Cell cell{row, domain, seed};
      if (!path_exists(get_run_directory(cell))) continue;
      require_same_cell_recipe(get_run_directory(cell), make_cell_recipe(cell),
                               get_method_definition(row.method, Dataset::Labels::classes), selected_schema);
    }
  }

  /// Style selection uses the same loss network as the style-johnson method.
  std::string get_loss_network() const { return make_recipe("style-johnson").get_string("loss_network"); }

  std::set<std::string> get_network_names() const {
    std::set<std::string> names;
    for (const RecognitionRow& row : rows_) {
      names.insert(make_recipe(row.method).get_string("backbone"));
      if (row.method == "style-johnson" || row.art == Art::ten_selected) names.insert(get_loss_network());
    }
    return names;
  }

  fs::path get_run_directory(const Cell& cell) const {
    return find_cell_directory(experiment_.output / (cell.row.art == Art::none ? "photo" : cell.domain) /
                               fmt::format("{}-seed{}", cell.row.name, cell.seed));
  }
  fs::path get_metric_path(const Cell& cell) const { return get_run_directory(cell) / (cell.domain + "-top1.txt"); }

  /// Groups the cells by run directory. A row that does not use the art shares one run across all domains.
  std::vector<std::vector<Cell>> group_cells_by_run() const {
    std::vector<std::vector<Cell>> runs;
    for (const int seed : experiment_.get_seeds()) {
      for (const RecognitionRow& row : rows_) {
        for (const auto& [name, domain] : domains_) {
          const Cell cell{row, name, seed};
          if (runs.empty() || get_run_directory(runs.back().front()) != get_run_directory(cell)) runs.emplace_back();
          runs.back().push_back(cell);
        }
      }
    }
    return runs;
  }

  void run_cell(const Cell& cell) const {
    Recipe recipe = make_cell_recipe(cell);
    const RunFolder run = make_cell_run(get_run_directory(cell), recipe);
    observer_.note(run.path.string());
    const fs::path model = adapt({make_adapt_data(cell), recipe, run, runtime_, observer_}).model;
    const ClassificationMetrics metrics =
        evaluate_classifier({ModelFile::read(model), runtime_}, domains_.at(cell.domain).test, observer_);
    write_file(get_metric_path(cell), fmt::format("{}\n", metrics.top1()));
  }

  AdaptData make_adapt_data(const Cell& cell) const {
    constexpr int kArtSubsetSize = 10;
    const Dataset& labeled_art = domains_.at(cell.domain).training;
    if (cell.row.art == Art::labeled) return {labeled_art};
    if (cell.row.art == Art::none) return {photos_};
    Dataset art = strip_labels(labeled_art);
    if (cell.row.art == Art::ten_random) art = sample_subset(art, kArtSubsetSize, cell.seed);
    if (cell.row.art == Art::ten_selected) {
      StyleSelection selection{art, get_run_directory(cell).string() + "-selection", kArtSubsetSize};
      selection.loss_network = get_loss_network();
      selection.size = make_recipe("style-johnson").get_int("selection_size");
      selection.seed = cell.seed;
      selection.resume = true;
      art.samples = select_styles(selection, runtime_, observer_);
    }
    return {photos_, art};
  }

  /// Returns `get_metric` of each domain, followed by the mean.
  std::vector<double> collect_domain_metrics(const std::function<double(const std::string&)>& get_metric) const {
    std::vector<double> metrics(columns_.size());
    std::ranges::transform(columns_, metrics.begin(), get_metric);
    metrics.push_back(std::reduce(metrics.begin(), metrics.end()) / static_cast<double>(metrics.size()));
    return metrics;
  }

  /// Builds the table from all finished cells in the output directory, so that several invocations can contribute.
  ResultsTable make_table() const {
    std::vector<std::string> headers = columns_;
    headers.emplace_back("mean");
    ResultsTable table(headers);
    for (const RecognitionRow& row : get_all_recognition_rows()) {
      table.set_published(row.name, collect_domain_metrics([&](const std::string& domain) {
                            return get_published_accuracy(row.name, experiment_.dataset_name, domain);
                          }));
      for (const int seed : experiment_.get_seeds()) {
        const std::vector<double> metrics = collect_domain_metrics([&](const std::string& domain) -> double {
          const fs::path file = get_metric_path({row, domain, seed});
          return path_exists(file) ? parse_number(trim(read_text(file))).value_or(NAN) : NAN;
        });
        if (std::ranges::any_of(metrics, [](double metric) { return !std::isnan(metric); }))
          table.add(row.name, metrics);
      }
    }
    return table;
  }

  const Recognition& experiment_;
  const Runtime& runtime_;
  Observer& observer_;
  const std::vector<RecognitionRow> rows_;
  const std::vector<std::string> columns_;
  std::map<std::string, Domain> domains_;
  Dataset photos_;
};

}  // namespace

ResultsTable reproduce(const Recognition& experiment, const Runtime& runtime, Observer& observer) {
  return ExperimentRunner(experiment, runtime, observer).run();
}

}  // namespace impasto
