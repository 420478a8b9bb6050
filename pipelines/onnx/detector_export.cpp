#include "pipelines/onnx/detector_export.h"

#include "kernels/detection/boxes/pyramid.h"
#include "models/detection/faster_rcnn.h"
#include "models/detection/vit_detector.h"
#include "pipelines/inference/detector_file.h"
#include "pipelines/inference/frozen_backbone.h"
#include "pipelines/onnx/box_graph.h"
#include "pipelines/onnx/tracer.h"

namespace impasto {
namespace {

using Value = BoxGraph::Value;
using Integers = OnnxGraph::Integers;

class DetectorGraph {
 public:
  /// {roi_count, class_count + 1} and {roi_count, class_count or 1, 4}.
  struct RoiPredictions {
    Value logits, boxes;
  };

  DetectorGraph(OnnxGraph& graph, const Value& images, int size)
      : graph_(graph),
        tracer_(graph),
        boxes_(graph, graph.add_input("sizes", {1, 2})),
        images_(tracer_.make_placeholder(images, size)) {}

  RoiPredictions add_network(const FasterRcnn& network) {
    Levels levels = network.backbone(images_);
    const Value proposals = add_proposals(network, network.rpn, levels);
    levels.pop_back();
    const Value outputs = add_roi_head(network.roi_head, levels, proposals);
    const int class_count = network.options.class_count, first_delta = class_count + 1 + 4;  // After the background's.
    const Value deltas = boxes_.reshape(boxes_.narrow(outputs, first_delta, 4 * class_count), {0, class_count, 4});
    return {boxes_.narrow(outputs, 0, class_count + 1),
            boxes_.decode(boxes_.reshape(proposals, {0, 1, 4}), deltas, Detector::kRoiCoder)};
  }

  RoiPredictions add_network(const VitDetector& network, const TokenEncoder& encoder) {
    const Tensor tokens = add_token_map(encoder);
    const auto [levels, roi_map] = network.pyramid(tokens);
    const int class_count = network.options.class_count + 1;
    Value rois, outputs, boxes = add_proposals(network, network.rpn, levels);
    for (int pass = 0; pass < 2; ++pass) {
      rois = boxes;
      outputs = add_roi_head(network.roi_head, {roi_map}, boxes_.scale(rois, VitDetector::kRoiScale));
      boxes = boxes_.decode(rois, boxes_.narrow(outputs, class_count, 4), Detector::kRoiCoder);
    }
    const Tensor mean_tokens = tracer_.make_placeholder(
        boxes_.roi_align({get_name(tokens)}, rois, network.get_token_pooling()), Shape{1, network.token_channels});
    return {graph_.add_node("Add",
                            {boxes_.narrow(outputs, 0, class_count), get_name(network.token_classifier(mean_tokens))}),
            boxes_.reshape(boxes, {0, 1, 4})};
  }

  void add_outputs(const Detector& network, const RoiPredictions& predictions) {
    const int class_count = network.options.class_count;
    const Value scores = boxes_.narrow(graph_.add_node("Softmax", {predictions.logits}), 1, class_count);
    const Value class_boxes = graph_.add_node("Expand", {predictions.boxes, graph_.add_integers({1, class_count, 4})});
    const BoxGraph::Detections detections =
        boxes_.suppress(transpose(class_boxes, {1, 0, 2}), transpose(scores, {1, 0}), Detector::kScoreThreshold,
                        network.get_nms_config());
    graph_.add_output("boxes", detections.boxes, {"detections", 4});
    graph_.add_output("scores", detections.scores, {"detections"});
    graph_.add_output("labels", detections.labels, {"detections"}, OnnxGraph::ElementType::int64);
  }

 private:
  const Value& get_name(const Variable& x) const { return tracer_.get_value_name(x.value()); }
  Value transpose(const Value& x, const Integers& axes) { return graph_.add_node("Transpose", {x}, {{"perm", axes}}); }

  /// TokenEncoder::operator().
  Tensor add_token_map(const TokenEncoder& encoder) {
    const int grid_size = images_.size(1) / encoder.body.config.patch_size, channels = encoder.body.channels();
    std::vector<Value> parts;
    for (const Variable& tokens : encoder.body.forward_blocks(images_, encoder.get_depths())) {
      parts.push_back(graph_.add_node("LayerNormalization", {get_name(tokens), graph_.add_constant(ones({channels}))},
                                      {{"epsilon", TokenEncoder::kEpsilon}}));
    }
    Value map = graph_.add_node(
        "Clip", {graph_.add_node("Concat", parts, {{"axis", -1}}), graph_.add_scalar(-TokenEncoder::kMaxMagnitude),
                 graph_.add_scalar(TokenEncoder::kMaxMagnitude)});
    const int first_patch = encoder.body.config.encoder.family == TransformerFamily::dinov2 ? 1 : 0;
    map = boxes_.narrow(transpose(map, {0, 2, 1}), first_patch, grid_size * grid_size);
    return tracer_.make_placeholder(boxes_.reshape(map, {0, 0, grid_size, grid_size}),
                                    Shape{1, grid_size, grid_size, TokenEncoder::kBlockCount * channels});
  }

  /// RegionProposalNetwork::propose().
  Value add_proposals(const Detector& network, const RegionProposalNetwork& rpn, const Levels& levels) {
    constexpr int kShapeCount = kernels::kAnchorsPerLocation;
    const kernels::NmsConfig config = RegionProposalNetwork::get_nms_config(network.options.proposal_count);
    const Tensor anchors = rpn.make_anchors(levels, images_.shape());
    std::vector<Value> level_boxes, level_scores;
    for (int first_anchor = 0; const Tensor& output : rpn.head.forward_dense(levels)) {
      const int anchor_count = output.size(1) * output.size(2) * kShapeCount;
      const Value rows = transpose(get_name(output), {0, 2, 3, 1});
      const Value scores = boxes_.reshape(boxes_.narrow(rows, 0, kShapeCount), {-1});
      const Value top = boxes_.select_top(scores, config.capacity);
      const auto gather_top = [&](const Value& x) { return graph_.add_node("Gather", {x, top}); };
      const Value boxes =
          boxes_.decode(gather_top(graph_.add_constant(anchors.view(4 * first_anchor, {anchor_count, 4}), "anchors")),
                        gather_top(boxes_.reshape(boxes_.narrow(rows, kShapeCount, 4 * kShapeCount), {-1, 4})), {});
      const BoxGraph::Detections kept =
          boxes_.suppress(boxes_.reshape(boxes, {1, -1, 4}), boxes_.reshape(gather_top(scores), {1, -1}),
                          std::numeric_limits<float>::lowest(), config);
      level_boxes.push_back(kept.boxes);
      level_scores.push_back(kept.scores);
      first_anchor += anchor_count;
    }
    const Value best = boxes_.select_top(graph_.add_node("Concat", level_scores, {{"axis", 0}}), config.capacity);
    return graph_.add_node("Gather", {graph_.add_node("Concat", level_boxes, {{"axis", 0}}), best});
  }

  /// RoiHead::operator().
  Value add_roi_head(const RoiHead& head, const Levels& levels, const Value& rois) {
    std::vector<Value> maps;
    for (const Variable& level : levels) maps.push_back(get_name(level));
    const int bin_count = head.config.roi_align.output_size;
    const Tensor crops = tracer_.make_placeholder(boxes_.roi_align(maps, rois, head.config.roi_align),
                                                  Shape{1, bin_count, bin_count, head.config.in_channels});
    return graph_.add_node("Flatten", {get_name(head.forward_crops(crops))});
  }

  OnnxGraph& graph_;
  OnnxTracer tracer_;
  BoxGraph boxes_;
  const Tensor images_;
};

}  // namespace

int get_exported_detector_size(const ModelFile& file) {
  const ResizePolicy policy = read_resize_policy(file);
  return policy.get_padded_size({policy.max_size, policy.max_size}).width;
}

void add_detector_graph(OnnxGraph& graph, const std::string& images, const ModelFile& file, const std::string& backbone,
                        Observer& observer) {
  const std::unique_ptr<Detector> network = load_detector_network(file, Device::cpu);
  const auto* vit_detector = dynamic_cast<const VitDetector*>(network.get());
  std::optional<TokenEncoder> frozen_encoder;
  if (has_frozen_backbone(file)) {
    const Pretrained pretrained = open_referenced_backbone(file, backbone, observer);
    load_token_encoder(frozen_encoder.emplace(pretrained), pretrained, Device::cpu);
  }
  DetectorGraph builder(graph, images, get_exported_detector_size(file));
  builder.add_outputs(
      *network, vit_detector == nullptr
                    ? builder.add_network(dynamic_cast<const FasterRcnn&>(*network))
                    : builder.add_network(*vit_detector, frozen_encoder ? *frozen_encoder : *vit_detector->backbone));
}

}  // namespace impasto
