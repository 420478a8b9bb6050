#include "experiments/stylecoco/stylecoco.h"

#include <algorithm>

#include "base/directory_walk.h"
#include "base/text.h"
#include "distributed/sharding.h"
#include "experiments/recipe_guard.h"
#include "pipelines/adapt.h"
#include "pipelines/common/migrations.h"
#include "pipelines/evaluation/detector_evaluation.h"
#include "pipelines/inference/prediction_writer.h"
#include "pipelines/methods/detection/detector_method.h"
#include "pipelines/reports/plot.h"
#include "pipelines/stylize.h"

namespace impasto {
namespace {

const std::vector<std::string> kPerson{"person"};
const std::vector<std::string> kMethods{"style", "photo-only", "self-training"};
const std::vector<std::string> kColumns{"AP", "AP50", "AP75", "AP50, all pictures", "VOC AP, all pictures"};

/// Opens a COCO split, keeping only the photos that contain a person, as in the paper.
Dataset open_coco_person_split(const fs::path& data, const std::string& split, Observer& observer) {
  const fs::path coco = find_existing_path(data, {"coco", "coco-person"});
  const fs::path file = find_existing_path(coco, {"annotations/instances_" + split + "2017.json", split + ".json"});
  return remove_empty_samples(open_dataset(file, {.classes = kPerson}, observer));
}

Dataset open_people_art(const fs::path& data, const DataOptions& options, Observer& observer) {
  return open_dataset(find_existing_path(data, {"people-art", "PeopleArt"}), options, observer);
}

std::string format_row_name(const std::string& method, size_t size) {
  return fmt::format("{}, {} photos", method, size);
}

std::vector<std::string> get_selected_methods(const StyleCoco& experiment) {
  if (experiment.methods.empty()) return {"style", "photo-only"};
  std::vector<std::string> methods = kMethods;
  std::erase_if(methods, [&](const std::string& name) { return !std::ranges::contains(experiment.methods, name); });
  return methods;
}

class ExperimentRunner {
 public:
  ExperimentRunner(const StyleCoco& experiment, const Runtime& runtime, Observer& observer)
      : experiment_(experiment),
        runtime_(runtime),
        observer_(observer),
        photos_(open_coco_person_split(experiment.data, "train", observer)),
        test_(open_people_art(experiment.data, {.split = "test", .classes = kPerson}, observer)) {}

  ResultsTable run() const {
    const std::vector<std::string> methods = get_selected_methods(experiment_);
    run_on_root_rank([&] { require_same_recipe(methods); });
    std::set<std::string> backbones;
    std::map<std::string, AdaptData> data;
    for (const std::string& method : methods) {
      backbones.insert(make_recipe(method).get_string("backbone"));
      data[method] = make_adapt_data(method);
    }
    download_for_all_ranks(backbones, observer_);
    const std::vector<Cell> cells = make_cells(methods);
    run_sharded(cells.size(), [&](size_t index) { run_cell(cells[index], data.at(cells[index].method)); });

    ResultsTable table(kColumns);
    for (const Cell& cell : make_cells(kMethods)) {
      if (path_exists(get_detections_path(cell)))
        table.add(format_row_name(cell.method, cell.size), compute_metrics(cell));
    }
    table.add("the paper, 58672 photos", {0.36, 0.68, 0.33, NAN, NAN});
    run_on_root_rank([&] {
      table.write_to(experiment_.output);
      write_file(experiment_.output / "size-curve.svg", to_svg(make_size_plot(table)));
    });
    return table;
  }

 private:
  struct Cell {
    std::string method;
    size_t size;
    int seed;
  };

  fs::path get_run_directory(const Cell& cell) const {
    return find_cell_directory(experiment_.output / fmt::format("{}-{}-seed{}", cell.method, cell.size, cell.seed));
  }
  fs::path get_detections_path(const Cell& cell) const { return get_run_directory(cell) / "people-art-test.json"; }

  std::vector<Cell> make_cells(const std::vector<std::string>& methods) const {
    std::vector<Cell> cells;
    for (const int seed : experiment_.get_seeds()) {
      for (const std::string& method : methods) {
        for (const size_t size : method == "style" ? get_training_sizes() : std::vector{photos_.samples.size()})
          cells.push_back({method, size, seed});
      }
    }
    return cells;
  }

  bool is_paper_preset() const { return experiment_.preset == "paper"; }

  /// Returns the training set sizes in ascending order, so that errors surface in the shortest run.
  std::vector<size_t> get_training_sizes() const {
    const std::vector<int> preset =
        is_paper_preset() ? std::vector{1000, 2000, 4000, 8000, 16000, 32000} : std::vector{250, 750};
    std::set<size_t> sizes{photos_.samples.size()};
    for (const int size : experiment_.sizes.empty() ? preset : experiment_.sizes) {
      if (size > 0) sizes.insert(std::min<size_t>(size, photos_.samples.size()));
    }
    return {sizes.begin(), sizes.end()};
  }

  Recipe make_recipe(const std::string& method, int seed = 0) const {
    Recipe recipe = experiment_.make_recipe("stylecoco", get_method_definition(method, Dataset::Labels::boxes), seed);
    // Do not stylize above the training resolution. This is not in the preset file because photo-only rejects the key.
    if (method != "photo-only" && !is_paper_preset() && !recipe.has("content_size")) recipe.set("content_size", 320.0);
    return recipe;
  }

  /// Checks every cell that the table would include.
  void require_same_recipe(const std::vector<std::string>& selected_methods) const {
    RecipeSchema selected_schema;
    for (const std::string& method : selected_methods)
      selected_schema.add_keys(get_method_definition(method, Dataset::Labels::boxes).schema);
    for (const Cell& cell : make_cells(kMethods)) {
      require_same_cell_recipe(get_run_directory(cell), make_recipe(cell.method, cell.seed),
                               get_method_definition(cell.method, Dataset::Labels::boxes), selected_schema);
    }
  }

  /// Trains one detector and runs it on the People-Art test split. Skips the stages that are already finished.
  void run_cell(const Cell& cell, AdaptData data) const {
    Recipe recipe = make_recipe(cell.method, cell.seed);
    const RunFolder run = make_cell_run(get_run_directory(cell), recipe);
    observer_.note(run.path.string());
    data.photos = sample_subset(photos_, cell.size, cell.seed);
    const fs::path model_file = adapt({data, recipe, run, runtime_, observer_}).model;

    if (path_exists(get_detections_path(cell))) return;
    DetectionWriter file(get_detections_path(cell), {{kPerson.front()}}, test_.category_ids);
    TrainedDetector(ModelFile::read(model_file), runtime_)
        .predict(
            test_.samples,
            [&](size_t index, const std::vector<Detection>& detections) {
              file.add(test_.samples[index], {detections});
            },
            observer_);
    file.commit();
  }

  /// Returns the datasets of `method` except `photos`, which differs between cells.
  AdaptData make_adapt_data(const std::string& method) const {
    AdaptData data;
    if (method == "style")
      data.art = open_pictures(experiment_.styles.empty() ? find_existing_path(experiment_.data, {"styles"})
                                                          : experiment_.styles);
    if (method == "self-training") data.art = open_unlabeled_art();
    if (is_paper_preset()) data.validation = make_validation_dataset(method, data.art);
    return data;
  }

  Dataset open_unlabeled_art() const {
    std::set<std::string> test_names;
    for (const Sample& sample : test_.samples) test_names.insert(sample.name);
    Dataset art = strip_labels(open_people_art(experiment_.data, {.split = "trainval"}, observer_));
    std::erase_if(art.samples, [&](const Sample& sample) { return test_names.contains(sample.name); });
    return art;
  }

  /// Returns the early stopping dataset: COCO's validation photos, stylized like the training photos.
  Dataset make_validation_dataset(const std::string& method, const std::optional<Dataset>& art) const {
    Dataset photos = open_coco_person_split(experiment_.data, "val", observer_);
    if (!art) return photos;
    const fs::path directory = experiment_.output / (method == "style" ? "stylized-val" : "stylized-val-" + method);
    stylize({.photos = std::move(photos),
             .styles = *art,
             .output = directory,
             .stylizer = make_recipe(method).get_string("stylizer"),
             .resume = true},
            runtime_, observer_);
    return open_dataset(directory / "annotations.json", {.classes = kPerson}, observer_);
  }

  std::vector<double> compute_metrics(const Cell& cell) const {
    const BoxResults results = read_coco_results(get_detections_path(cell), test_, observer_);
    const CocoMetrics paper_metrics = compute_coco_metrics(test_, results, ImageSubset::with_boxes);
    return {paper_metrics.ap, paper_metrics.ap50, paper_metrics.ap75, compute_coco_metrics(test_, results).ap50,
            compute_voc_metrics(test_, results).ap};
  }

  Plot make_size_plot(const ResultsTable& table) const {
    Plot plot{"People-Art test, images with people", {"stylized training photos", {}, true}, {"AP", {{0, 1}}}};
    for (size_t column = 0; column < 3; ++column) {
      Series& series = plot.series.emplace_back(Series{kColumns[column]});
      for (const size_t size : get_training_sizes())
        series.points.emplace_back(size, table.compute_mean(format_row_name("style", size), column));
    }
    return plot;
  }

  const StyleCoco& experiment_;
  const Runtime& runtime_;
  Observer& observer_;
  const Dataset photos_, test_;
};

}  // namespace

ResultsTable reproduce(const StyleCoco& experiment, const Runtime& runtime, Observer& observer) {
  for (const std::string& method : experiment.methods) {
    reject_renamed_method(method);
    require<UsageError>(std::ranges::contains(kMethods, method), "the methods are {}, not \"{}\"",
                        join_truncated(kMethods, kMethods.size()), method);
  }
  experiment.validate_options(kMethods);
  for (const std::string& method : get_selected_methods(experiment))
    experiment.validate_recipe("stylecoco", get_method_definition(method, Dataset::Labels::boxes));
  return ExperimentRunner(experiment, runtime, observer).run();
}

}  // namespace impasto
