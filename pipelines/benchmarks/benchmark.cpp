#include "pipelines/benchmarks/benchmark.h"

#include <algorithm>
#include <random>

#include "base/random.h"
#include "base/stopwatch.h"
#include "distributed/sharding.h"
#include "pipelines/common/image_batch.h"
#include "pipelines/training/trainer.h"
#include "tensor/profiling/profiler.h"

namespace impasto {

WorkloadFactory make_detect_workload, make_embed_dinov2_workload, make_embed_siglip_workload,
    make_stylize_adain_workload, make_stylize_johnson_workload, make_train_adain_workload, make_train_alexnet_workload,
    make_train_detector_workload, make_train_johnson_workload, make_train_resnet18_workload,
    make_train_vit_detector_workload;

namespace {

class FixedBatchMethod : public Method {
 public:
  FixedBatchMethod(Phase phase, TensorMap batch) : phase_(std::move(phase)), batch_(std::move(batch)) {}

  int64_t total_steps() const override { return INT32_MAX; }
  TensorMap make_batch(int64_t /*step*/) const override { return batch_; }
  std::vector<Phase> make_phases() override { return {phase_}; }
  ModelFile to_model_file() const override { fail("FixedBatchMethod::to_model_file: a benchmark produces no model"); }

 private:
  Phase phase_;
  TensorMap batch_;
};

TensorMap slice_local_shard(TensorMap batch) {
  for (auto& [name, tensor] : batch) {
    const Shard shard = get_local_shard(tensor.size(0));
    tensor = tensor.slice(shard.first, shard.count);
  }
  return batch;
}

TensorMap move_to_device(TensorMap tensors, Device device) {
  for (auto& [name, tensor] : tensors) tensor = tensor.to(device);
  return tensors;
}

}  // namespace

const std::map<std::string, WorkloadFactory*>& get_benchmark_jobs() {
  static const std::map<std::string, WorkloadFactory*> jobs{{"detect", make_detect_workload},
                                                            {"embed-dinov2", make_embed_dinov2_workload},
                                                            {"embed-siglip", make_embed_siglip_workload},
                                                            {"stylize-adain", make_stylize_adain_workload},
                                                            {"stylize-johnson", make_stylize_johnson_workload},
                                                            {"train-adain", make_train_adain_workload},
                                                            {"train-alexnet", make_train_alexnet_workload},
                                                            {"train-detector", make_train_detector_workload},
                                                            {"train-johnson", make_train_johnson_workload},
                                                            {"train-resnet18", make_train_resnet18_workload},
                                                            {"train-vit-detector", make_train_vit_detector_workload}};
  return jobs;
}

std::string join_benchmark_job_names() {
  std::string names;
  for (const auto& [name, factory] : get_benchmark_jobs()) names += (names.empty() ? "" : ", ") + name;
  return names;
}

Workload make_workload(const std::string& job, const Runtime& runtime) {
  require<UsageError>(get_benchmark_jobs().contains(job), "unknown job \"{}\"; expected one of {}", job,
                      join_benchmark_job_names());
  return get_benchmark_jobs().at(job)(runtime);
}

double measure_images_per_second(const Workload& workload, Device device, double seconds) {
  const auto time_steps = [&](int step_count) {
    const Stopwatch stopwatch;
    for (int step = 0; step < step_count; ++step) workload.step();
    get_stream(device).synchronize();
    return std::ranges::max(all_gather_values(std::vector{stopwatch.seconds()}));
  };
  time_steps(2);  // Warm-up: one eager step, then one that is recorded.
  std::array<double, 3> rates{};
  const int step_count = static_cast<int>(std::ceil(seconds / rates.size() / time_steps(1)));
  if (Profiler* profiler = Profiler::active()) profiler->reset();
  for (double& rate : rates) rate = workload.batch_size * step_count / time_steps(step_count);
  std::ranges::sort(rates);
  return rates[1];
}

Tensor make_random_images(int image_count, Size size, uint32_t seed) {
  Tensor pixels = make_empty_image_batch(image_count, size);
  std::minstd_rand random(seed + 1);
  std::generate_n(pixels.data<uint8_t>(), pixels.element_count(), [&] { return static_cast<uint8_t>(random() >> 8); });
  return pixels;
}

std::function<void()> make_training_step(const Phase& phase, const TensorMap& batch, const Runtime& runtime) {
  const auto method = std::make_shared<FixedBatchMethod>(phase, slice_local_shard(batch));
  const auto trainer = std::make_shared<Trainer>(*method, runtime, 0);
  return [method, trainer, inputs = move_to_device(trainer->make_inputs(0), runtime.device)] { trainer->step(inputs); };
}

std::function<void()> make_replayed_step(Replayer::Step step, const TensorMap& inputs, const Runtime& runtime) {
  return [replayer = std::make_shared<Replayer>(runtime.device, std::move(step)),
          inputs = move_to_device(slice_local_shard(inputs), runtime.device)] { replayer->run(inputs); };
}

}  // namespace impasto
