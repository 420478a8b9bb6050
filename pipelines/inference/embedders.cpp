#include "pipelines/inference/embedders.h"

#include <cmath>

#include "base/checksum.h"
#include "base/parallel.h"
#include "nn/serialization/mapped_weights.h"
#include "nn/serialization/model_file.h"
#include "pipelines/common/image_batch.h"
#include "pipelines/common/model_source.h"
#include "pipelines/common/quantization.h"
#include "pipelines/inference/batched_inference.h"
#include "pipelines/inference/cached_inference.h"
#include "pipelines/inference/weights_checksum.h"

namespace impasto {
namespace {

/// Part of every cache key. Increment it when a change to decoding, resizing or a network changes the embeddings by
/// more than rounding.
constexpr int kEmbeddingVersion = 1;
constexpr int kGpuBatchSize = 64;

uint64_t compute_cache_scope(std::string_view input_kind, std::string_view model, const Runtime& runtime) {
  return compute_checksum(fmt::format("{} {} {} {}", kEmbeddingVersion, input_kind, get_numerics_tag(runtime), model));
}

/// Lists only the settings that the weights' shapes do not imply, so that other edits of config.json change nothing.
std::string describe_tower(uint64_t weights_checksum, const EncoderConfig& config) {
  return fmt::format("{} {} {} {} {}", weights_checksum, config.width, config.head_count,
                     std::to_underlying(config.activation), config.epsilon);
}

/// Calls a function until it has succeeded once. Other threads wait for it.
class LazyLoader {
 public:
  void ensure_loaded(const std::function<void()>& load) {
    const std::scoped_lock lock(mutex_);
    if (!is_loaded_) load();
    is_loaded_ = true;
  }

 private:
  std::mutex mutex_;
  bool is_loaded_ = false;
};

Tokenizer load_tokenizer(const ModelSource& source) {
  const JsonConfig config = source.find_config("tokenizer_config.json").value_or(JsonConfig());
  return Tokenizer(source.get_file("spiece.model"), config.get_bool("do_lower_case", true));
}

float read_scalar(const TensorMap& tensors, const std::string& key) {
  require(tensors.contains(key) && tensors.at(key).element_count() == 1, "{} is missing, or is not a scalar", key);
  return tensors.at(key).to_floats().front();
}

}  // namespace

struct ImageEmbedder::State {
  State(const std::string& name, const Runtime& requested_runtime, Observer& observer)
      : runtime(get_transformer_runtime(requested_runtime)), pretrained(name, observer, Pretrained::Loading::deferred) {
    require(pretrained.is_transformer(), "ImageEmbedder: {} is a {}, expected siglip or dinov2", name,
            pretrained.architecture);
    backbone = &add_backbone(root, "", pretrained);
    if (!pretrained.weights_file.empty()) weights_checksum.emplace(pretrained.weights_file, cache, observer);
    const ImageProcessor& processor = pretrained.image_processor.value();
    const EncoderConfig encoder = VisionTransformerConfig::parse(*pretrained.transformer_config).encoder;
    model_checksum = compute_checksum(fmt::format(
        "{} {} {} {}x{} {} {}", describe_tower(weights_checksum ? weights_checksum->get_value() : 0, encoder),
        pretrained.preprocessing.to_string(), processor.size, processor.resized_size.width,
        processor.resized_size.height, processor.keeps_aspect_ratio, std::to_underlying(processor.interpolation)));
  }

  void load_weights() {
    quantize_transformers(root, runtime);
    if (weights_checksum) {
      TensorMap tensors = pretrained.take_tensors();
      with_error_context(pretrained.name, [&] { backbone->load(std::move(tensors), runtime.device); });
      weights_checksum->require_unchanged();
    } else {
      backbone->initialize(0, runtime.device);
    }
  }

  CachedInference make_inference(const ImageEmbedder& embedder, std::string_view input_kind) const {
    const int cpu_batch_size = uses_quantization(runtime) ? 1 : 4;
    return {.task = "embedding",
            .cache = cache,
            .scope = compute_cache_scope(input_kind, format_checksum(model_checksum), runtime),
            .runtime = runtime,
            .batch_size = runtime.device == Device::cpu ? cpu_batch_size : kGpuBatchSize,
            .forward = [&](const Tensor& pixels) { return embedder.embed(pixels); }};
  }

  Runtime runtime;
  Pretrained pretrained;
  EmbeddingCache cache;
  std::optional<WeightsChecksum> weights_checksum;  ///< Unset for random weights.
  uint64_t model_checksum;
  Module root;
  Backbone* backbone;
  LazyLoader loader;
};

ImageEmbedder::ImageEmbedder(const std::string& name, const Runtime& runtime, Observer& observer)
    : state_(std::make_shared<State>(name, runtime, observer)) {}

int ImageEmbedder::width() const { return state_->backbone->channels(); }
const BackboneConfig& ImageEmbedder::config() const { return state_->pretrained; }
const ImageProcessor& ImageEmbedder::image_processor() const { return *state_->pretrained.image_processor; }
uint64_t ImageEmbedder::weights_checksum() const { return state_->model_checksum; }

const Backbone& ImageEmbedder::backbone() const {
  state_->loader.ensure_loaded([&] { state_->load_weights(); });
  return *state_->backbone;
}

Tensor ImageEmbedder::embed(const Tensor& pixels) const {
  const Runtime& runtime = state_->runtime;
  return backbone().embed(config().preprocessing.to_input(pixels.to(runtime.device), runtime.precision), {}).value();
}

Tensor ImageEmbedder::embed_images(std::span<const Image> images) const {
  const CachedInference inference = state_->make_inference(*this, "");
  const int image_count = static_cast<int>(images.size()), batch_size = inference.batch_size;
  Tensor embeddings = Tensor::empty({image_count, width()}, DType::f32, Device::cpu);
  parallel_for((image_count + batch_size - 1) / batch_size, [&](int64_t batch) {
    int index = static_cast<int>(batch) * batch_size;
    std::vector<Tensor> inputs;
    for (const Image& image : images.subspan(index, std::min(batch_size, image_count - index)))
      inputs.push_back(to_image_batch(image_processor().process_image(image), Device::cpu));
    for (const std::vector<float>& row : inference.infer_batch(inputs)) embeddings.slice(index++, 1).upload(row.data());
  });
  return embeddings;
}

void ImageEmbedder::embed_files(std::span<const Sample> samples, const EmbeddingCallback& on_result,
                                Observer& observer) const {
  require_same_images_on_all_ranks(samples);
  CachedInference inference = state_->make_inference(*this, "image file");
  inference.compute_input_checksum = [&](size_t index) { return compute_file_checksum(samples[index].file); };
  inference.read_input = [&](size_t index) {
    return to_image_batch(image_processor().read_image(samples[index].file), Device::cpu);
  };
  inference.run(samples.size(), on_result, observer);
}

void ImageEmbedder::embed_derived(std::span<const std::string> keys, const std::function<Image(size_t)>& make_image,
                                  const EmbeddingCallback& on_result, Observer& observer) const {
  CachedInference inference = state_->make_inference(*this, "derived image");
  inference.compute_input_checksum = [&](size_t index) { return compute_checksum(keys[index]); };
  inference.read_input = [&](size_t index) {
    return to_image_batch(image_processor().process_image(make_image(index)), Device::cpu);
  };
  inference.run(keys.size(), on_result, observer);
}

struct TextEmbedder::State {
  State(std::string model_name, const ModelSource& source, const Runtime& requested_runtime, Observer& observer)
      : name(std::move(model_name)),
        runtime(get_transformer_runtime(requested_runtime)),
        network(TextTransformerConfig::parse(source.read_config("config.json"))),
        tokenizer(load_tokenizer(source)),
        weights_file(source.get_weights_file()),
        weights_checksum(weights_file, cache, observer) {
    require(tokenizer.get_vocabulary_size() <= network.config.vocabulary_size,
            "{}: spiece.model has {} tokens, but config.json has vocab_size {}", name, tokenizer.get_vocabulary_size(),
            network.config.vocabulary_size);
    const TensorMap tensors = read_tensors("logit_");
    with_error_context(name, [&] {
      logit_scale = std::exp(read_scalar(tensors, "logit_scale"));
      logit_bias = read_scalar(tensors, "logit_bias");
    });
  }

  TensorMap read_tensors(const std::string& prefix) const {
    return map_weights(weights_file, [&](const std::string& key) { return key.starts_with(prefix); });
  }

  void load_weights() {
    const std::string prefix = "text_model.";
    TensorMap tensors = read_tensors(prefix);
    quantize_transformers(network, runtime);
    with_error_context(name, [&] {
      require_all_tensors_used(network, "text tower of its config.json", tensors, prefix);
      network.load(std::move(tensors), runtime.device, prefix);
    });
    weights_checksum.require_unchanged();
  }

  std::string name;
  Runtime runtime;
  TextTransformer network;
  Tokenizer tokenizer;
  EmbeddingCache cache;
  fs::path weights_file;
  WeightsChecksum weights_checksum;
  float logit_scale = 0, logit_bias = 0;
  LazyLoader loader;
};

TextEmbedder::TextEmbedder(const std::string& name, const Runtime& runtime, Observer& observer)
    : state_(std::make_shared<State>(name, ModelSource(name, observer), runtime, observer)) {}

int TextEmbedder::width() const { return state_->network.config.output_width; }
float TextEmbedder::logit_scale() const { return state_->logit_scale; }
float TextEmbedder::logit_bias() const { return state_->logit_bias; }

Tensor TextEmbedder::tokenize(std::span<const std::string> texts) const {
  const int token_count = state_->network.config.token_count;
  std::vector<int32_t> ids;
  for (const std::string& text : texts) ids.append_range(state_->tokenizer.encode(text, token_count));
  return Tensor::from_vector({static_cast<int>(texts.size()), token_count}, ids);
}

Tensor TextEmbedder::embed(std::span<const std::string> texts, Observer& observer) const {
  State& state = *state_;
  const Tensor ids = tokenize(texts);
  const auto get_ids = [&](size_t index) { return ids.slice(static_cast<int>(index), 1); };
  const std::string model = describe_tower(state.weights_checksum.get_value(), state.network.config.encoder);
  const CachedInference inference{
      .task = "embedding texts",
      .cache = state.cache,
      .scope = compute_cache_scope("token IDs", model, state.runtime),
      .runtime = state.runtime,
      .batch_size = state.runtime.device == Device::cpu ? 1 : kGpuBatchSize,
      .compute_input_checksum =
          [&](size_t index) {
            const Tensor row = get_ids(index);
            return compute_checksum({static_cast<const char*>(row.data_ptr()), row.byte_count()});
          },
      .read_input = get_ids,
      .forward =
          [&](const Tensor& batch) {
            state.loader.ensure_loaded([&] { state.load_weights(); });
            return state.network(batch.to(state.runtime.device), state.runtime.precision).value();
          }};
  Tensor embeddings = Tensor::empty({ids.size(0), width()}, DType::f32, Device::cpu);
  const auto store_row = [&](size_t index, const std::vector<float>& row) {
    embeddings.slice(static_cast<int>(index), 1).upload(row.data());
  };
  inference.run(texts.size(), store_row, observer);
  return embeddings;
}

Tensor TextEmbedder::embed(std::span<const std::string> texts) const {
  Observer silent_observer;
  return embed(texts, silent_observer);
}

}  // namespace impasto
