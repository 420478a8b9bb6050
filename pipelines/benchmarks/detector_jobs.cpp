#include "models/detection/load_pretrained.h"
#include "models/detection/vit_detector.h"
#include "pipelines/benchmarks/benchmark.h"
#include "pipelines/methods/detection/detector_method.h"

namespace impasto {
namespace {

TensorMap make_image_inputs(int batch_size, Size size) {
  std::vector<float> sizes;
  for (int n = 0; n < batch_size; ++n)
    sizes.insert(sizes.end(), {static_cast<float>(size.height), static_cast<float>(size.width)});
  return {{"pixels", make_random_images(batch_size, size)}, {"sizes", Tensor::from_vector({batch_size, 2}, sizes)}};
}

TensorMap make_ground_truth(int batch_size, float box_scale) {
  constexpr int kBoxesPerImage = 4;  // Roughly the mean for COCO images that contain people.
  std::vector<float> corners;
  for (int box = 0; box < batch_size * kBoxesPerImage; ++box) {
    const float scale = box_scale * static_cast<float>(1 + box % kBoxesPerImage);
    corners.insert(corners.end(), {80 * scale, 10 * scale, 130 * scale, 110 * scale});
  }
  return {{"boxes", Tensor::from_vector({batch_size, kBoxesPerImage, 4}, corners)},
          {"labels",
           Tensor::from_vector({batch_size, kBoxesPerImage}, std::vector<int32_t>(batch_size * kBoxesPerImage, 1))}};
}

/// On a GPU, the backbone, batch size and image size match Kadish et al.
struct DetectorBenchmark {
  explicit DetectorBenchmark(Device device)
      : batch_size(device == Device::cpu ? 2 : 16),
        size(device == Device::cpu ? Size{640, 480} : Size{800, 800}),
        detector(std::make_shared<FasterRcnn>(DetectorOptions{device == Device::cpu ? "resnet50" : "resnet152"})) {
    initialize_from_pretrained(*detector, {}, 0, device);
    inputs = make_image_inputs(batch_size, size);
  }

  int batch_size;
  Size size;
  std::shared_ptr<FasterRcnn> detector;
  TensorMap inputs;
};

}  // namespace

Workload make_train_detector_workload(const Runtime& runtime) {
  DetectorBenchmark setup(runtime.device);
  setup.detector->train();
  setup.inputs.merge(make_ground_truth(setup.batch_size, 1));
  const Phase phase{{.learning_rate = 1e-5F, .weight_decay = 5e-4F},
                    {{setup.detector->get_trainable_parameters(2)}},
                    [detector = setup.detector, runtime](const TensorMap& inputs) {
                      return compute_detector_losses(*detector, inputs, runtime.precision);
                    }};
  return {setup.batch_size, setup.size, make_training_step(phase, setup.inputs, runtime)};
}

/// A step of auto. The CPU trains on cached tokens, and a GPU runs the frozen DINOv2-small in each step.
Workload make_train_vit_detector_workload(const Runtime& runtime) {
  constexpr int kPatchSize = 14;
  constexpr Size kSize{24 * kPatchSize, 24 * kPatchSize};
  const int batch_size = runtime.device == Device::cpu ? 4 : 32;
  Observer observer;
  const Pretrained pretrained("random:dinov2", observer);
  const auto backbone = std::make_shared<FrozenBackbone>(pretrained, runtime);
  const auto detector = std::make_shared<VitDetector>(VitDetector::get_default_options(kPatchSize), pretrained, false);
  detector->initialize(0, runtime.device);
  detector->train();
  TensorMap inputs = make_image_inputs(batch_size, kSize);
  inputs.merge(make_ground_truth(batch_size, 0.6F));
  if (backbone->uses_host_tokens())
    inputs["tokens"] =
        to_detector_input(*detector, backbone.get(), inputs.extract("pixels").mapped(), runtime.precision).value();
  const Phase phase{{.kind = OptimizerConfig::Kind::adamw, .learning_rate = 1e-5F, .weight_decay = 0.01F},
                    {{detector->get_head_parameters()}},
                    [detector, backbone, runtime](const TensorMap& batch) {
                      return compute_detector_losses(*detector, batch, runtime.precision, backbone.get());
                    }};
  return {batch_size, kSize, make_training_step(phase, inputs, runtime)};
}

Workload make_detect_workload(const Runtime& runtime) {
  const DetectorBenchmark setup(runtime.device);
  const auto step = [detector = setup.detector, runtime](const TensorMap& inputs) {
    detector->detect(detector->preprocessing.to_input(inputs.at("pixels"), runtime.precision), inputs.at("sizes"));
  };
  return {setup.batch_size, setup.size, make_replayed_step(step, setup.inputs, runtime)};
}

}  // namespace impasto
