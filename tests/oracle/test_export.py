"""Exported models in ONNX Runtime, and model files in torchvision. The Python is that of docs/exporting.md."""

import json
import re
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from conftest import ROOT
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from steps import MEAN, STD

RUN_ONNX, RUN_ONNX_DETECTOR, OPEN_FILE, AS_CLASSIFIER, AS_DETECTOR = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs/exporting.md").read_text(), re.DOTALL
)
FILE = "run/model.safetensors"
CLASSES = ["dog", "é", '"2"']
RESNETS = [f"resnet{depth}" for depth in (18, 34, 50, 101, 152)]


@pytest.fixture
def new_model(probe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)

    def write_model(kind, architecture, size, gains=()):
        """Randomizes the biases and norms, whose defaults would hide errors in their use."""
        probe("new-file", {}, kind=kind, architecture=architecture, size=size, file=FILE)
        metadata, weights = safe_open(FILE, "pt").metadata(), {k: v.clone() for k, v in load_file(FILE).items()}
        for name, tensor in weights.items():
            if name.endswith(("bias", "running_mean")):
                tensor += 0.1 * torch.randn_like(tensor)
            elif tensor.dim() == 1:
                tensor.uniform_(0.4, 0.8) if name.endswith("weight") else tensor.uniform_(1, 1.5)
        for name, gain in dict(gains).items():
            weights[name] *= gain
        save_file(weights, FILE, metadata)

    return write_model


def run_impasto(arguments):
    return subprocess.run([ROOT / "build/bin/impasto", *arguments.split()], capture_output=True, text=True)


def export_model(model, name):
    assert run_impasto(f"export {model} -o {name}").returncode == 0
    onnx.checker.check_model(name, full_check=True)


def run_documented_code(*blocks):
    names = {}
    exec("".join(blocks), names)
    return names


def sample_pixels(count, height, width):
    """Returns values from 0 to 255, with a different range for each image and channel."""
    return (torch.rand(count, height, width, 3) * torch.rand(count, 1, 1, 3) * 255).round()


def to_float_images(pixels):
    return pixels.permute(0, 3, 1, 2) / 255


def save_image(pixels, name):
    Image.fromarray(pixels.byte().numpy()).save(name)


def assert_close(reference, actual):
    torch.testing.assert_close(torch.as_tensor(reference), actual, atol=1e-4, rtol=0)


@torch.no_grad()
@pytest.mark.parametrize("architecture", [*RESNETS, "vgg16", "vgg19", "alexnet", "alexnet-caffe"])
def test_classifiers(probe, new_model, capsys, architecture):
    is_caffe = architecture == "alexnet-caffe"
    size = 150 if "alexnet" in architecture else 45
    # Local response normalization matters only to large values.
    new_model("classifier", architecture, size, {"conv1.weight": 50, "conv3.weight": 0.1} if is_caffe else {})
    images = sample_pixels(2, size, size)
    actual = probe("file-logits", {"pictures": images}, file=FILE)["logits"]
    assert (actual[0] - actual[1]).abs().max() > 1e-3

    export_model("run", "classifier.onnx")
    save_image(images[0], "picture.png")
    names = run_documented_code(RUN_ONNX)
    assert capsys.readouterr().out.strip() == CLASSES[actual[0].argmax()]
    assert json.loads(names["about"]["classes"]) == CLASSES
    assert_close(names["probabilities"], actual[:1].softmax(1))
    assert_close(names["session"].run(None, {"pictures": to_float_images(images).numpy()})[0], actual)

    if not is_caffe:
        model = run_documented_code(OPEN_FILE, AS_CLASSIFIER)["model"]
        assert_close(model(((images / 255 - MEAN) / STD).permute(0, 3, 1, 2)), actual)


@pytest.mark.parametrize("architecture", ["adain-compact", "adain-vgg19", "johnson"])
def test_stylizers_at_any_size(probe, new_model, architecture):
    new_model("stylizer", architecture, 64)
    export_model(FILE, "stylizer.onnx")
    session = onnxruntime.InferenceSession("stylizer.onnx")
    min_size = int(session.get_modelmeta().custom_metadata_map["smallest_side"])
    for height, width in ((37, 66), (min_size, 51), (64, 48)):
        inputs = {"content": sample_pixels(2, height, width), "style": sample_pixels(2, 41, 30)}
        actual = probe("file-stylized", inputs, file=FILE)["stylized"][:, :height, :width] * STD + MEAN
        onnx_inputs = {
            onnx_input.name: to_float_images(inputs[onnx_input.name]).numpy() for onnx_input in session.get_inputs()
        }
        assert actual.clamp(0, 1).std((1, 2)).min() > 1e-3
        assert_close(session.run(None, onnx_inputs)[0], actual.clamp(0, 1).permute(0, 3, 1, 2))


def test_exported_built_in_stylizer_matches_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    content, style = sample_pixels(2, 101, 150), sample_pixels(1, 80, 64)
    save_image(content[1], "photo.png")
    save_image(style[0], "style.png")
    assert run_impasto("stylize photo.png --styles style.png --style-size 0 --precision fp32 -o out").returncode == 0
    export_model("built-in", "stylizer.onnx")
    onnx_inputs = {"content": to_float_images(content).numpy(), "style": to_float_images(style).numpy()}
    reference = onnxruntime.InferenceSession("stylizer.onnx").run(None, onnx_inputs)[0][1].transpose(1, 2, 0)
    assert np.abs(np.asarray(Image.open("out/photo-stylized-style.png")) - 255 * reference).max() < 0.53


@torch.no_grad()
@pytest.mark.parametrize("architecture", ["resnet18", "resnet50"])
def test_detectors(probe, new_model, architecture):
    size = 96
    new_model("detector", architecture, size, {"roi_heads.box_predictor.cls_score.weight": 30})
    image = sample_pixels(1, size, size)
    save_image(image[0], "picture.png")
    actual = probe("file-detections", {}, file=FILE, picture="picture.png")["detections"]
    (reference,) = run_documented_code(OPEN_FILE, AS_DETECTOR)["model"](list(to_float_images(image)))
    assert len(actual) > 10
    assert reference["labels"].tolist() == (actual[:, 4] + 1).tolist()
    assert_close(reference["scores"], actual[:, 5])
    assert_close(reference["boxes"] / size, actual[:, :4] / size)


@pytest.mark.parametrize("architecture", ["resnet18", "resnet50"])
def test_detectors_in_onnx_runtime(probe, new_model, architecture):
    size = 192
    new_model("detector", architecture, size, {"roi_heads.box_predictor.cls_score.weight": 30})
    # With this max_size, Impasto pads the image to the square that the graph takes.
    metadata = safe_open(FILE, "pt").metadata() | {"max_size": str(size)}
    save_file({name: tensor.clone() for name, tensor in load_file(FILE).items()}, FILE, metadata)
    save_image(sample_pixels(1, size - 20, size)[0], "picture.png")
    actual = probe("file-detections", {}, file=FILE, picture="picture.png")["detections"]
    export_model("run", "detector.onnx")
    names = run_documented_code(RUN_ONNX_DETECTOR)
    assert len(actual) > 10
    assert names["labels"].tolist() == actual[:, 4].tolist()
    assert_close(names["scores"], actual[:, 5])
    assert_close(torch.from_numpy(names["boxes"]).float() / size, actual[:, :4] / size)
