"""The ViT detector against the PyTorch model of the same design, given the same weights and samples, and in ONNX."""

import copy
import json
import re
import subprocess

import onnx
import onnxruntime
import pytest
import torch
import transformers
from baselines.vit_detector import VitDetector, encode_tokens
from conftest import ROOT, assert_gradients_match, select_prefix
from steps import MEAN, STD
from test_detector import CLASS_COUNT, SIZES, make_padded_images, make_probe_inputs, make_replay_sampler, make_targets
from torchvision.ops import box_iou

PATCH_SIZE, WIDTH, TRAINED_BLOCK_COUNT = 8, 32, 2
CONFIG = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2, "image_size": 40, "patch_size": 8}
STORED_NAMES = {
    "q_proj": "attention.query",
    "k_proj": "attention.key",
    "v_proj": "attention.value",
    "o_proj": "output.dense",
}


@pytest.fixture
def model():
    torch.manual_seed(0)
    heads = VitDetector(3 * CONFIG["hidden_size"], PATCH_SIZE, CLASS_COUNT, WIDTH, WIDTH)
    heads.backbone = torch.nn.ModuleDict({"body": transformers.Dinov2Model(transformers.Dinov2Config(**CONFIG))})
    # Default biases and norms would hide errors in their use, and default heads hardly move a box.
    for name, tensor in heads.state_dict().items():
        if name.endswith("bias"):
            tensor.normal_(0, 0.1)
        elif tensor.dim() == 1:
            tensor.uniform_(0.5, 1)
        elif "cls_" in name or "bbox_pred" in name or "rpn" in name or "encoder" in name:
            tensor *= 4
    heads.backbone.requires_grad_(False)
    heads.backbone["body"].encoder.layer[-TRAINED_BLOCK_COUNT:].requires_grad_()
    return heads


def to_stored_keys(tensors):
    """transformers renames a DINOv2's attention layers when it loads them."""
    pattern = r"\b[qkvo]_proj\b"
    return {re.sub(pattern, lambda match: STORED_NAMES[match[0]], name): value for name, value in tensors.items()}


def run_probe(probe, name, model, images, sizes, **metadata):
    return probe(
        name,
        to_stored_keys(model.state_dict()) | make_probe_inputs(images, sizes),
        config=json.dumps(CONFIG | {"model_type": "dinov2"}),
        patch_size=PATCH_SIZE,
        classes=CLASS_COUNT,
        width=WIDTH,
        **metadata,
    )


def make_roi_replayer(sampler, sampled_rois):
    """Returns a sampler that selects `sampled_rois`, after checking that `sampler` could have done so."""

    def sample(candidates, targets):
        rois = [boxes[boxes.any(1)].to(candidates[0].dtype) for boxes in sampled_rois]
        for boxes, image_candidates, reference in zip(rois, candidates, sampler(candidates, targets), strict=True):
            assert len(boxes) == len(reference)
            assert torch.cdist(boxes, image_candidates, p=float("inf")).min(1).values.max() < 0.01
        return rois

    return sample


def drop_key_biases(gradients):
    """Softmax cancels the keys' bias, so that gradient is only rounding error."""
    return {name: gradient for name, gradient in gradients.items() if not name.endswith("key.bias")}


def run_reference_step(model, images, actual, dtype):
    model = copy.deepcopy(model).to(dtype).train()
    targets = make_targets(dtype)
    model.rpn.fg_bg_sampler = make_replay_sampler(model.rpn.fg_bg_sampler, actual["anchors"].long(), exhaustive=True)
    sampled = (actual["regions"], actual["refined_regions"])
    model.roi_samplers = [make_roi_replayer(*pair) for pair in zip(model.roi_samplers, sampled, strict=True)]
    losses = model.compute_losses(encode_tokens(model.backbone["body"], images.to(dtype)), SIZES, targets)
    sum(losses.values()).backward()
    gradients = {name: value.grad for name, value in model.named_parameters() if value.requires_grad}
    return losses, drop_key_biases(to_stored_keys(gradients))


def test_losses_and_gradients(probe, model):
    images = make_padded_images()
    actual = run_probe(probe, "vit-detector-step", model, images, SIZES, blocks=TRAINED_BLOCK_COUNT)
    losses, gradients = run_reference_step(model, images, actual, torch.float64)
    assert len(losses) == 4
    for name, loss in losses.items():
        assert actual[name.replace("loss_", "loss.")].item() == pytest.approx(loss.item(), rel=1e-5), name
    gradients_f32 = run_reference_step(model, images, actual, torch.float32)[1]
    assert_gradients_match(drop_key_biases(select_prefix(actual, "gradient.")), gradients, gradients_f32)


def assert_same_detections(actual, index, boxes, scores, labels):
    assert len(scores) == (actual["labels"][index] > 0).sum() > 10
    torch.testing.assert_close(actual["scores"][index, : len(scores)], scores, atol=1e-4, rtol=0)
    # Two boxes whose scores differ by rounding alone may swap order.
    matches = (box_iou(boxes, actual["boxes"][index]) * (labels[:, None] == actual["labels"][index])).argmax(1)
    torch.testing.assert_close(actual["boxes"][index, matches], boxes, atol=0.01, rtol=0)


@torch.no_grad()
def test_final_boxes(probe, model, tmp_path):
    images = make_padded_images()
    actual = run_probe(probe, "vit-detector-boxes", model, images, SIZES, file=tmp_path / "model.safetensors")
    for index, expected in enumerate(model.eval().detect(encode_tokens(model.backbone["body"], images), SIZES)):
        assert_same_detections(actual, index, *expected)


def test_onnx_runtime_finds_the_same_boxes(probe, model, tmp_path):
    pixels, sizes = torch.rand(1, 96, 96, 3), [(96, 96)]
    model_file, onnx_file = tmp_path / "model.safetensors", tmp_path / "detector.onnx"
    images = ((pixels - MEAN) / STD).permute(0, 3, 1, 2)
    actual = run_probe(probe, "vit-detector-boxes", model, images, sizes, file=model_file)
    subprocess.run([ROOT / "build/bin/impasto", "export", model_file, "-o", onnx_file], check=True)
    onnx.checker.check_model(onnx_file, full_check=True)
    inputs = {"pictures": pixels.permute(0, 3, 1, 2).numpy(), "sizes": torch.tensor(sizes).float().numpy()}
    boxes, scores, labels = map(torch.from_numpy, onnxruntime.InferenceSession(onnx_file).run(None, inputs))
    assert_same_detections(actual, 0, boxes, scores, labels + 1)
