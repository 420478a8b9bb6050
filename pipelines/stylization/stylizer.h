#pragma once

#include <span>

#include "data/dataset.h"
#include "data/image/image.h"
#include "models/style/adain.h"
#include "models/style/transform_net.h"
#include "nn/serialization/model_file.h"
#include "pipelines/common/runtime.h"

namespace impasto {

/// A trained AdaIN network, which accepts any style, or a set of Johnson nets with one fixed style each. It accepts
/// images of any size. Thread-safe.
class Stylizer {
 public:
  /// `path` is a model file, a run directory, a directory of Johnson nets, or a directory with AdaIN's published
  /// vgg_normalised.pth and decoder.pth. An empty path selects the built-in stylizer.
  Stylizer(const fs::path& path, const Runtime& runtime);
  Stylizer(const ModelFile& file, const Runtime& runtime);

  static ModelFile to_model_file(const AdaIn& network, int style_size);
  static ModelFile to_model_file(const TransformNet& network);

  /// The short edge of the style images in training.
  int style_size() const { return style_size_; }
  int min_size() const { return adain_ ? adain_->min_size() : TransformNet::kMinSize; }
  const Preprocessing& preprocessing() const {
    return adain_ ? adain_->preprocessing : transform_nets_.front()->preprocessing;
  }
  /// One sample per Johnson net, naming its file. Empty for AdaIN.
  const Dataset& johnson_styles() const { return johnson_styles_; }

  /// Returns the style's channel means and standard deviations: float32 {1, 2, channels}, on the host.
  Tensor encode_style(const Image& style) const;
  /// Encodes `style` with its short edge resized to `short_edge`, or unresized for 0.
  Tensor encode_style(const Image& style, int short_edge) const;
  /// The same for a file. Throws UnreadableFile. For Johnson
  /// nets it reads nothing, and returns the index of `file` in johnson_styles().
  Tensor encode_style(const fs::path& file, int short_edge) const;

  /// Encodes `photo` once, and calls on_result(i, the photo in styles[i]) for each style. Outputs have the photo's
  /// size.
  void stylize(const Image& photo, std::span<const Tensor> styles, float alpha,
               const std::function<void(size_t, const Image&)>& on_result) const;

  /// Stylizes a batch on the device, image i in style i. It can run inside a captured step, which cannot select a
  /// network at replay time, so Johnson nets ignore `styles` and each processes an equal slice of the batch.
  Tensor stylize(const Tensor& pixels, const Tensor& styles, float alpha) const;

  /// Runs AdaIN, or the first Johnson net, on normalized images. The output height and width are rounded up.
  Variable forward(const Variable& photos, const Variable& styles) const;

 private:
  void load(const ModelFile& file);
  void add_transform_net(const TensorMap& tensors, const std::string& origin);

  /// Computes the style-independent part: AdaIN's content features, or the normalized photos for Johnson nets.
  Variable encode(const Tensor& pixels) const;
  Tensor decode(const Variable& content, const Tensor& styles, float alpha, const Shape& image_shape) const;
  Tensor transform(int net, const Tensor& photos, float alpha) const;
  Image ensure_min_size(const Image& image) const;

  Runtime runtime_;
  std::unique_ptr<AdaIn> adain_;
  int style_size_ = 0;
  std::vector<std::unique_ptr<TransformNet>> transform_nets_;
  Dataset johnson_styles_;
};

/// Throws unless a batch's `photo_count` stylized photos include at least one for each of `net_count` Johnson nets.
void require_photo_for_each_net(int net_count, int photo_count);

}  // namespace impasto
