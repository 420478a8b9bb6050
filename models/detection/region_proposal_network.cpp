#include "models/detection/region_proposal_network.h"

namespace impasto {

RegionProposalNetwork::RegionProposalNetwork(const DetectorOptions& options, const kernels::MatcherConfig& matcher)
    : head(add<RpnHead>("head", options.pyramid_width)), options_(options), matcher_(matcher) {}

RegionProposalNetwork::TrainingOutput RegionProposalNetwork::compute_losses(const Levels& levels,
                                                                            const Shape& input_shape,
                                                                            const Tensor& image_sizes,
                                                                            const kernels::GroundTruth& ground_truth,
                                                                            const Tensor& rng_state) const {
  const Tensor all_anchors = make_anchors(levels, input_shape);
  const int sample_count = options_.sampled_anchor_count;
  const kernels::Samples anchors = match_and_sample(
      all_anchors, ground_truth, matcher_, {sample_count, sample_count / 2, {}, RngStreamId("anchors")}, rng_state);
  const Tensor proposals = select_proposals(levels, all_anchors, image_sizes, options_.training_proposal_count);
  const Variable outputs = head.forward_sampled(levels, anchors.indices);
  return {make_loss_variable(outputs, kernels::objectness_loss(outputs.value(), anchors)),
          make_loss_variable(outputs, kernels::anchor_box_loss(outputs.value(), anchors)), anchors,
          kernels::append_ground_truth(proposals, ground_truth)};
}

Tensor RegionProposalNetwork::propose(const Levels& levels, const Shape& input_shape, const Tensor& image_sizes) const {
  return select_proposals(levels, make_anchors(levels, input_shape), image_sizes, options_.proposal_count);
}

Tensor RegionProposalNetwork::make_anchors(const Levels& levels, const Shape& input_shape) const {
  return kernels::generate_anchors(get_values(levels), input_shape, static_cast<float>(options_.min_anchor_size));
}

Tensor RegionProposalNetwork::select_proposals(const Levels& levels, const Tensor& anchors, const Tensor& image_sizes,
                                               int count) const {
  return kernels::generate_proposals(head.forward_dense(levels), anchors, image_sizes, get_nms_config(count)).boxes;
}

kernels::Samples match_and_sample(const Tensor& candidates, const kernels::GroundTruth& ground_truth,
                                  const kernels::MatcherConfig& matcher, const kernels::BoxSamplerConfig& sampler,
                                  const Tensor& rng_state) {
  return sample_boxes(candidates, kernels::match_boxes(candidates, ground_truth, matcher), ground_truth, sampler,
                      rng_state);
}

}  // namespace impasto
