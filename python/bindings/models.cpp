// The loaded models behind impasto/_models.py, which documents them.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "data/image_list.h"
#include "pipelines/inference/embedders.h"
#include "pipelines/predict.h"
#include "pipelines/predictor.h"
#include "python/bindings/bindings.h"
#include "python/bindings/conversions.h"
#include "python/bindings/job.h"

namespace impasto::python {

namespace {

using Matrix = nb::ndarray<float, nb::numpy>;

std::vector<Image> to_images(const std::vector<ImageArray>& arrays) {
  std::vector<Image> images(arrays.size());
  std::ranges::transform(arrays, images.begin(), to_image);
  return images;
}

Matrix to_matrix(std::vector<float> values, size_t width) {
  const size_t row_count = values.size() / width;
  return to_array(std::move(values), {row_count, width});
}

std::vector<Sample> to_samples(const ImageList& images) {
  std::vector<Sample> samples(images.size());
  for (size_t index = 0; index < samples.size(); ++index) samples[index] = images[index];
  return samples;
}

std::vector<nb::str> to_file_names(const std::vector<std::string>& names) {
  std::vector<nb::str> files(names.size());
  std::ranges::transform(names, files.begin(), to_file_name);
  return files;
}

class Model {
 public:
  /// The class index, the confidence and, for a detector, the box.
  using Label = std::tuple<int, float, std::optional<std::tuple<float, float, float, float>>>;
  /// The files that were read, or none for arrays, and each image's labels.
  using Results = std::pair<std::vector<nb::str>, std::vector<std::vector<Label>>>;

  Model(Job& job, const fs::path& name, const fs::path& backbone) {
    job.run([&](const Runtime& runtime, Observer& observer) {
      predictor_.emplace(file_.emplace(read_model(name)), runtime, observer, backbone);
    });
  }

  /// Returns the name and the identifier of each class.
  std::vector<std::pair<std::string, std::string>> get_classes() const {
    std::vector<std::pair<std::string, std::string>> classes;
    for (const ClassInfo& info : predictor_->classes()) classes.emplace_back(info.name, info.identifier);
    return classes;
  }

  Results predict(Job& job, const Paths& inputs, const std::vector<ImageArray>& arrays,
                  std::optional<float> min_confidence, std::optional<int> top_k, const Paths& classes) const {
    std::vector<std::string> names;
    std::vector<std::vector<Label>> labels;
    job.run([&](const Runtime& /*runtime*/, Observer& observer) {
      const PredictOptions options{min_confidence, top_k, get_class_names(read_class_list(to_strings(classes)))};
      for (const ImagePrediction& prediction : predictor_->predict(to_images(arrays), options))
        labels.push_back(to_labels(prediction));
      if (inputs.empty()) return;
      const std::vector<Sample> samples = to_samples(open_predict_inputs({.inputs = inputs}, *file_, observer));
      const auto append_result = [&](size_t index, const ImagePrediction& prediction) {
        names.push_back(get_display_name(samples[index]));
        labels.push_back(to_labels(prediction));
      };
      predictor_->predict(samples, options, append_result, observer);
    });
    return {to_file_names(names), std::move(labels)};
  }

 private:
  std::vector<Label> to_labels(const ImagePrediction& prediction) const {
    std::vector<Label> labels;
    for (const auto& [box, label, score] : prediction.accepted) {
      labels.emplace_back(label, score, std::nullopt);
      if (predictor_->has_boxes()) std::get<2>(labels.back()) = std::tuple(box.left, box.top, box.right, box.bottom);
    }
    return labels;
  }

  std::optional<ModelFile> file_;
  std::optional<Predictor> predictor_;
};

template <class Embedder>
nb::class_<Embedder> bind_embedder(nb::module_& module, const char* name) {
  return nb::class_<Embedder>(module, name).def_static("open", [](Job& job, const fs::path& backbone) {
    std::optional<Embedder> embedder;
    job.run(
        [&](const Runtime& runtime, Observer& observer) { embedder.emplace(backbone.string(), runtime, observer); });
    return *embedder;
  });
}

void bind_embedders(nb::module_& module) {
  bind_embedder<ImageEmbedder>(module, "ImageEmbedder")
      .def("embed_arrays",
           [](const ImageEmbedder& embedder, Job& job, const std::vector<ImageArray>& arrays) {
             std::vector<float> values;
             job.run([&](const Runtime& /*runtime*/, Observer& /*observer*/) {
               values = embedder.embed_images(to_images(arrays)).to_floats();
             });
             return to_matrix(std::move(values), embedder.width());
           })
      .def("embed_files", [](const ImageEmbedder& embedder, Job& job, const Paths& inputs) {
        std::vector<std::string> names;
        std::vector<float> values;
        job.run([&](const Runtime& /*runtime*/, Observer& observer) {
          ImageList images;
          for (const fs::path& input : inputs) images.add(input, {}, &observer);
          const std::vector<Sample> samples = to_samples(images);
          values.reserve(samples.size() * embedder.width());
          const auto append_row = [&](size_t index, const std::vector<float>& embedding) {
            names.push_back(get_display_name(samples[index]));
            values.append_range(embedding);
          };
          embedder.embed_files(samples, append_row, observer);
        });
        return std::pair(to_matrix(std::move(values), embedder.width()), to_file_names(names));
      });
  bind_embedder<TextEmbedder>(module, "TextEmbedder")
      .def("embed", [](const TextEmbedder& embedder, Job& job, const std::vector<std::string>& texts) {
        std::vector<float> values;
        job.run([&](const Runtime& /*runtime*/, Observer& observer) {
          values = embedder.embed(texts, observer).to_floats();
        });
        return to_matrix(std::move(values), embedder.width());
      });
}

}  // namespace

void bind_models(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def(nb::init<Job&, const fs::path&, const fs::path&>())
      .def("get_classes", &Model::get_classes)
      .def("predict", &Model::predict);
  bind_embedders(module);
}

}  // namespace impasto::python
