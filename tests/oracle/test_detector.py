"""Faster R-CNN against torchvision's, given the same weights, padded input and samples."""

import copy
import re

import pytest
import torch
from conftest import assert_gradients_match, select_prefix
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import box_iou

CLASS_COUNT = 3
SAMPLED_ROI_COUNT = 48
PADDED_SIZE = (160, 224)  # The coarsest level's strides are then 53 and 56.
SIZES = [(160, 201), (131, 224), (96, 96)]
BOXES = [[[10, 20, 70.5, 150], [40, 8, 190, 140.25], [150, 100, 162, 109]], [[0, 0, 224, 131], [90, 30, 130, 75]], []]
LABELS = [[1, 3, 2], [2, 2], []]


def make_reference_detector(architecture, stages):
    torch.manual_seed(0)
    backbone = resnet_fpn_backbone(backbone_name=architecture, weights=None, trainable_layers=stages)
    model = FasterRCNN(backbone, CLASS_COUNT + 1, box_batch_size_per_image=SAMPLED_ROI_COUNT)
    # Default batch norms and biases would hide errors in their use, and default heads hardly move a box.
    for name, tensor in model.state_dict().items():
        if name.endswith(("bias", "running_mean")):
            tensor.normal_(0, 0.1)
        elif tensor.dim() == 1:
            tensor.uniform_(0.5, 1) if name.endswith("weight") else tensor.uniform_(1, 1.5)
        elif "cls_" in name or "bbox_pred" in name:
            tensor *= 4
    return model


def make_padded_images():
    images = torch.zeros(len(SIZES), 3, *PADDED_SIZE)
    for image, (height, width) in zip(images, SIZES, strict=True):
        image[:, :height, :width] = torch.randn(3, height, width)
    return images


def make_targets(dtype):
    return [
        {"boxes": torch.tensor(boxes, dtype=dtype).reshape(-1, 4), "labels": torch.tensor(labels, dtype=torch.int64)}
        for boxes, labels in zip(BOXES, LABELS, strict=True)
    ]


def make_probe_inputs(images, sizes):
    boxes, labels = torch.zeros(len(SIZES), 4, 4), torch.zeros(len(SIZES), 4)
    for n, (image_boxes, image_labels) in enumerate(zip(BOXES, LABELS, strict=True)):
        boxes[n, : len(image_boxes)] = torch.tensor(image_boxes).reshape(-1, 4)
        labels[n, : len(image_labels)] = torch.tensor(image_labels)
    inputs = {"pictures": images.permute(0, 2, 3, 1), "sizes": torch.tensor(sizes).float()}
    return inputs | {"boxes": boxes, "labels": labels}


def run_probe(probe, name, state, images, stages=0):
    inputs = make_probe_inputs(images, SIZES)
    return probe(name, state | inputs, classes=CLASS_COUNT, sampled_regions=SAMPLED_ROI_COUNT, stages=stages)


def make_replay_sampler(sampler, indices, exhaustive):
    """Returns a sampler that selects `indices`, after checking that torchvision's `sampler` could have done so."""

    def sample(labels):
        positives, negatives = [], []
        for image_labels, image_indices, reference_masks in zip(
            labels, indices, zip(*sampler(labels), strict=True), strict=True
        ):
            is_sampled = torch.zeros_like(image_labels, dtype=torch.bool).index_fill(0, image_indices, True)
            positives.append(is_sampled & (image_labels > 0))
            negatives.append(is_sampled & (image_labels == 0))
            assert (
                positives[-1].sum() + negatives[-1].sum() == len(image_indices) == sum(map(torch.sum, reference_masks))
            )
            assert not exhaustive or positives[-1].sum() == reference_masks[0].sum()
        return positives, negatives

    return sample


def run_reference_step(model, images, actual, dtype):
    """torchvision matches and encodes for itself. Returns its losses, gradients and candidate RoIs."""
    model = copy.deepcopy(model).to(dtype).train()
    targets = make_targets(dtype)
    model.rpn.fg_bg_sampler = make_replay_sampler(model.rpn.fg_bg_sampler, actual["anchors"].long(), exhaustive=True)
    roi_indices = [torch.arange(SAMPLED_ROI_COUNT)] * len(SIZES)
    model.roi_heads.fg_bg_sampler = make_replay_sampler(model.roi_heads.fg_bg_sampler, roi_indices, exhaustive=False)

    features = model.backbone(images.to(dtype))
    proposals, losses = model.rpn(ImageList(images, SIZES), features, targets)
    losses |= model.roi_heads(features, list(actual["regions"].to(dtype)), SIZES, targets)[1]
    sum(losses.values()).backward()
    gradients = {name: value.grad for name, value in model.named_parameters() if value.requires_grad}
    return (
        losses,
        gradients,
        [
            torch.cat([image_proposals, target["boxes"]])
            for image_proposals, target in zip(proposals, targets, strict=True)
        ],
    )


@pytest.mark.parametrize(("architecture", "stages"), [("resnet18", 5), ("resnet50", 2)])
def test_losses_and_gradients(probe, architecture, stages):
    model, images = make_reference_detector(architecture, stages), make_padded_images()
    actual = run_probe(probe, "detector-step", model.state_dict(), images, stages)
    losses, gradients, candidates = run_reference_step(model, images, actual, torch.float64)
    gradients_f32 = run_reference_step(model, images, actual, torch.float32)[1]

    for rois, image_candidates in zip(actual["regions"], candidates, strict=True):
        assert torch.cdist(rois.double(), image_candidates, p=float("inf")).min(1).values.max() < 0.01
    assert len(losses) == 4
    for name, loss in losses.items():
        assert actual[name.replace("loss_", "loss.")].item() == pytest.approx(loss.item(), rel=1e-5), name
    assert_gradients_match(select_prefix(actual, "gradient."), gradients, gradients_f32)


@pytest.mark.parametrize("architecture", ["resnet18", "resnet50"])
def test_final_boxes(probe, architecture):
    model, images = make_reference_detector(architecture, 0).eval(), make_padded_images()
    actual = run_probe(probe, "detector-boxes", model.state_dict(), images)
    with torch.no_grad():
        features = model.backbone(images)
        detections = model.roi_heads(features, model.rpn(ImageList(images, SIZES), features)[0], SIZES)[0]

    for n, expected in enumerate(detections):
        count = len(expected["scores"])
        assert count == (actual["labels"][n] > 0).sum() > 20
        torch.testing.assert_close(actual["scores"][n, :count], expected["scores"], atol=1e-5, rtol=0)
        # Two boxes whose scores differ by rounding alone may swap order.
        same_class = expected["labels"][:, None] == actual["labels"][n]
        match_indices = (box_iou(expected["boxes"], actual["boxes"][n]) * same_class).argmax(1)
        torch.testing.assert_close(actual["boxes"][n, match_indices], expected["boxes"], atol=0.01, rtol=0)


def test_legacy_keys_are_saved_under_current_names(probe):
    state = make_reference_detector("resnet18", 0).state_dict()
    legacy = {re.sub(r"(_blocks\.\d|head\.conv)(\.0)+", r"\1", name): value for name, value in state.items()}
    assert {"rpn.head.conv.weight", "backbone.fpn.inner_blocks.0.bias"} < set(legacy)
    torch.testing.assert_close(
        run_probe(probe, "detector-state", legacy, make_padded_images()), dict(state), atol=0, rtol=0
    )
