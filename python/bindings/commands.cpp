// The commands behind impasto/_commands.py, which documents them. An empty path is an option that was not given.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "cli/result_summaries.h"
#include "pipelines/adapt_request.h"
#include "pipelines/index.h"
#include "pipelines/predict.h"
#include "pipelines/search.h"
#include "pipelines/stylize.h"
#include "python/bindings/bindings.h"
#include "python/bindings/conversions.h"
#include "python/bindings/job.h"

namespace impasto::python {

namespace {

using namespace nb::literals;
using ImageArgument = std::variant<fs::path, ImageArray>;

ImageOrFile to_image_or_file(const ImageArgument& image) {
  if (const auto* file = std::get_if<fs::path>(&image)) return *file;
  return to_image(std::get<ImageArray>(image));
}

/// Runs `function`(request, runtime, observer), and returns its result as --json prints it.
std::string run_request(Job& job, const auto& function, const auto& request) {
  return job.run_command([&](const Runtime& runtime, Observer& observer) {
    return cli::to_summary(function(request, runtime, observer));
  });
}

void bind_adapt(nb::module_& module) {
  module.def(
      "adapt",
      [](Job& job, const fs::path& output, const Paths& photos, const fs::path& images, const std::string& split,
         const Paths& classes, const fs::path& art, const fs::path& stylized, const fs::path& validation,
         const fs::path& validation_images, const std::string& validation_split, bool allows_unused_annotations,
         const fs::path& config, const std::map<std::string, RecipeValue>& overrides, bool resume,
         std::optional<float> checkpoint_seconds) {
        AdaptRequest request{.photos = to_strings(photos),
                             .images = images,
                             .split = split,
                             .classes = to_strings(classes),
                             .art = art,
                             .stylized = stylized,
                             .validation = validation,
                             .validation_images = validation_images,
                             .validation_split = validation_split,
                             .allows_unused_annotations = allows_unused_annotations,
                             .recipe = config.empty() ? Recipe() : Recipe::read(config),
                             .run = {output, resume, checkpoint_seconds.value_or(RunFolder().checkpoint_seconds)}};
        for (const auto& [key, value] : overrides) request.recipe.set(key, value);
        return run_request(job, run_adapt, request);
      },
      "job"_a, "output"_a, "photos"_a, "images"_a, "split"_a, "classes"_a, "art"_a, "stylized"_a, "val"_a,
      "val_images"_a, "val_split"_a, "allow_unused_annotations"_a, "config"_a, "overrides"_a, "resume"_a,
      "checkpoint_every"_a);
}

void bind_predict(nb::module_& module) {
  module.def(
      "predict",
      [](Job& job, const fs::path& model, const Paths& inputs, const fs::path& output, const std::string& format,
         std::optional<float> min_confidence, std::optional<int> top_k, const Paths& classes, const fs::path& report,
         const fs::path& draw, const std::string& base_url, const fs::path& backbone, const fs::path& images,
         const std::string& split, bool resume, bool overwrite) {
        const PredictJob parameters{.model = model,
                                    .output = output,
                                    .gallery = report,
                                    .draw_directory = draw,
                                    .min_confidence = min_confidence,
                                    .resume = resume,
                                    .overwrite = overwrite,
                                    .top_k = top_k,
                                    .classes = to_strings(classes),
                                    .format = parse_output_format(format),
                                    .base_url = base_url,
                                    .backbone = backbone};
        return run_request(job, run_predict, PredictRequest{parameters, inputs, images, split});
      },
      "job"_a, "model"_a, "inputs"_a, "output"_a, "format"_a, "min_confidence"_a, "top_k"_a, "classes"_a, "report"_a,
      "draw"_a, "base_url"_a, "backbone"_a, "images"_a, "split"_a, "resume"_a, "overwrite"_a);
}

void bind_evaluate(nb::module_& module) {
  module.def(
      "evaluate",
      [](Job& job, const fs::path& model, const fs::path& detections, const fs::path& data, const fs::path& images,
         const std::string& split, const Paths& classes, const fs::path& plot, const fs::path& report, bool overwrite,
         std::optional<float> min_confidence, std::optional<int> top_k, const fs::path& backbone) {
        const EvaluateRequest request{.model = model,
                                      .detections = detections,
                                      .data = data,
                                      .data_options = {images, split, to_strings(classes)},
                                      .plot = plot,
                                      .report = report,
                                      .overwrite = overwrite,
                                      .options = {min_confidence, top_k, backbone}};
        return run_request(job, run_evaluate, request);
      },
      "job"_a, "model"_a, "detections"_a, "data"_a, "images"_a, "split"_a, "classes"_a, "plot"_a, "report"_a,
      "overwrite"_a, "min_confidence"_a, "top_k"_a, "backbone"_a);
}

void bind_search(nb::module_& module) {
  module.def("index", [](Job& job, const Paths& inputs, const fs::path& output, const fs::path& backbone) {
    return run_request(job, index_images, IndexJob{inputs, output, backbone});
  });
  module.def(
      "search", [](Job& job, const fs::path& index, const std::string& text, const std::optional<ImageArgument>& image,
                   int result_count, const fs::path& report, const fs::path& backbone) {
        SearchJob search{index, TextQuery{text}, result_count, report, backbone};
        if (image) std::visit([&](auto query) { search.query = std::move(query); }, to_image_or_file(*image));
        SearchSummary summary;
        job.run([&](const Runtime& runtime, Observer& observer) { summary = search_index(search, runtime, observer); });
        std::vector<std::pair<nb::str, float>> results;
        results.reserve(summary.results.size());
        for (const auto& [file, score] : summary.results) results.emplace_back(to_file_name(file), score);
        return results;
      });
}

void bind_stylize(nb::module_& module) {
  nb::class_<StylizeJob>(module, "StylizeJob")
      .def(nb::init<>())
      .def_rw("output", &StylizeJob::output)
      .def_rw("stylizer", &StylizeJob::stylizer)
      .def_rw("num_styles", &StylizeJob::styles_per_photo)
      .def_rw("alpha", &StylizeJob::alpha)
      .def_rw("content_size", &StylizeJob::photo_size)
      .def_rw("style_size", &StylizeJob::style_size)
      .def_rw("crop", &StylizeJob::crop)
      .def_rw("seed", &StylizeJob::seed)
      .def_rw("resume", &StylizeJob::resume);
  module.def("stylize", [](Job& job, const StylizeJob& parameters, const fs::path& photos, const fs::path& styles,
                           const fs::path& images, const std::string& split, const Paths& classes) {
    return run_request(job, run_stylize,
                       StylizeRequest{photos, styles, images, split, to_strings(classes), {}, parameters});
  });
  module.def("stylize_image", [](Job& job, const StylizeJob& parameters, const ImageArgument& photo,
                                 const std::optional<ImageArgument>& style) {
    Image result;
    job.run([&](const Runtime& runtime, Observer& /*observer*/) {
      result = stylize_image(to_image_or_file(photo), style.transform(to_image_or_file), parameters, runtime);
    });
    return to_array(std::move(result.rgb), {static_cast<size_t>(result.height), static_cast<size_t>(result.width), 3});
  });
}

}  // namespace

void bind_commands(nb::module_& module) {
  bind_adapt(module);
  bind_predict(module);
  bind_evaluate(module);
  bind_search(module);
  bind_stylize(module);
}

}  // namespace impasto::python
