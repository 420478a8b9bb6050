"""SigLIP and DINOv2 against the transformers library, with the published weights and with tiny random ones."""

import json
import random
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import transformers
from conftest import ROOT, compute_relative_error, select_prefix
from PIL import Image
from safetensors.torch import load_file
from transformers.core_model_loading import revert_weight_conversion

SIGLIP, DINOV2 = "google/siglip-base-patch16-224", "facebook/dinov2-small"
TEXTS = [
    "a photo of a horse",
    "A PAINTING of St. George's Dragon (c. 1470)!",
    "",
    " ?! ",
    "  still-life,\twith\n\nfruit\u00a0&\u3000flowers ",
    "Déjeuner sur l\u2019herbe \u2014 «ÉDOUARD» e\u0301",
    "ΟΔΥΣΣΕΥΣ Σ İSTANBUL STRAẞE ǅ",
    "Богатыри, 神奈川沖浪裏、ليلة النجوم 🐴",
    "\uff26\uff35\uff2c\uff2c\uff0dwidth \ufb01gure ½ x\u2581y a\u200bb \x00c",
    "n0123_45 3.14",
    *("horse " * count for count in (62, 63, 64, 500)),
]
TINY_ENCODER = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 8, "image_size": 40}
TINY_MODELS = {
    "siglip": lambda: transformers.SiglipVisionModel(
        transformers.SiglipVisionConfig(intermediate_size=44, **TINY_ENCODER)
    ),
    "dinov2": lambda: transformers.Dinov2Model(transformers.Dinov2Config(**TINY_ENCODER)),
    "dinov2-swiglu-with-head": lambda: transformers.Dinov2ForImageClassification(
        transformers.Dinov2Config(use_swiglu_ffn=True, **TINY_ENCODER)
    ),
}


def locate_model(probe, name):
    """Returns the directory of the model's files. Impasto downloads them, which tests its hub client too."""
    files = ["config.json", "preprocessor_config.json", "model.safetensors"]
    if name == SIGLIP:
        files += ["spiece.model", "tokenizer_config.json"]
    return bytes(probe("locate-model", {}, model=name, files=json.dumps(files))["directory"].byte().tolist()).decode()


def load_image_tower(directory, name):
    return (transformers.SiglipVisionModel if name == SIGLIP else transformers.Dinov2Model).from_pretrained(directory)


def embed_images(model, images):
    options = {"interpolate_pos_encoding": True} if isinstance(model, transformers.SiglipVisionModel) else {}
    return model(images, **options).pooler_output


def assert_backward_matches(results, model, embeddings, cotangent, prefix):
    assert compute_relative_error(results["embeddings"], embeddings.detach()) < 1e-4
    (embeddings * cotangent).sum().backward()
    gradients = {name: parameter.grad for name, parameter in model.named_parameters() if parameter.grad is not None}
    expected = {name.removeprefix(prefix): value for name, value in revert_weight_conversion(model, gradients).items()}
    actual = select_prefix(results, "gradient." + prefix)
    assert set(actual) == set(expected)
    for name, gradient in expected.items():
        # Softmax cancels the keys' bias, so that gradient is only rounding error. It is compared at the queries' scale.
        scale = expected[name.replace("k_proj.bias", "q_proj.bias").replace("key.bias", "query.bias")].norm()
        assert (actual[name] - gradient).norm() < 1e-3 * scale, name


@pytest.mark.parametrize("name", [SIGLIP, DINOV2])
def test_embeddings_of_image_files(probe, tmp_path, name):
    directory = locate_model(probe, name)
    source = Image.open(ROOT / "docs/images/stylized.jpg")
    files = [str(tmp_path / file_name) for file_name in ("wide.jpg", "tall.png", "small.png")]
    for file, size in zip(files, [(641, 427), (333, 500), (97, 60)], strict=True):
        source.resize(size).save(file)
    processor_class = transformers.SiglipImageProcessorPil if name == SIGLIP else transformers.BitImageProcessorPil
    images = processor_class.from_pretrained(directory)([Image.open(file) for file in files], return_tensors="pt")
    with torch.no_grad():
        expected = embed_images(load_image_tower(directory, name), images.pixel_values)
    actual = probe("embed-files", {}, model=name, files=json.dumps(files))["embeddings"]
    assert compute_relative_error(actual, expected) < 1e-4
    quantized = probe("embed-files", {}, model=name, files=json.dumps(files), precision="auto")["embeddings"]
    assert torch.cosine_similarity(quantized, expected).min() > 0.995


@pytest.mark.parametrize(("name", "height", "width"), [(SIGLIP, 96, 136), (DINOV2, 224, 224)])
def test_image_tower_gradients(probe, name, height, width):
    model = load_image_tower(locate_model(probe, name), name)
    torch.manual_seed(0)
    images, cotangent = torch.randn(2, height, width, 3), torch.randn(2, model.config.hidden_size)
    results = probe("image-tower-gradients", {"images": images, "cotangent": cotangent}, model=name)
    embeddings = embed_images(model, images.permute(0, 3, 1, 2))
    assert_backward_matches(results, model, embeddings, cotangent, "vision_model." if name == SIGLIP else "")


def test_token_ids_of_random_texts(probe):
    tokenizer = transformers.SiglipTokenizer.from_pretrained(locate_model(probe, SIGLIP))
    generator = random.Random(0)
    words = sorted(set((ROOT / "README.md").read_text().split()))
    # Latin with combining marks, Greek, Cyrillic, punctuation and symbols, kana and ligatures.
    ranges = [(0x20, 0x7F), (0, 0x250), (0x300, 0x500), (0x2000, 0x2200), (0x3040, 0x3100), (0xFB00, 0xFB07)]

    def sample_word():
        if generator.random() < 0.7:
            return generator.choice(words)
        return "".join(chr(generator.randrange(*generator.choice(ranges))) for _ in range(generator.randrange(1, 6)))

    texts = [" ".join(sample_word() for _ in range(generator.randrange(1, 20))) for _ in range(2000)]
    actual = probe("embed-texts", {}, model=SIGLIP, tokenized=json.dumps(texts), embedded='["a"]')["ids"].tolist()
    expected = tokenizer(texts, padding="max_length", truncation=True).input_ids
    assert [text for text, ours, theirs in zip(texts, actual, expected, strict=True) if ours != theirs] == []


def test_text_tower(probe):
    directory = locate_model(probe, SIGLIP)
    tokenizer = transformers.SiglipTokenizer.from_pretrained(directory)
    ids = tokenizer(TEXTS, padding="max_length", truncation=True, return_tensors="pt").input_ids
    results = probe("embed-texts", {}, model=SIGLIP, tokenized=json.dumps(TEXTS), embedded=json.dumps(TEXTS[:3]))
    for text, actual, expected in zip(TEXTS, results["ids"].tolist(), ids.tolist(), strict=True):
        assert actual == expected, text
    assert results["logit"].tolist() == pytest.approx([117.33, -12.93], abs=0.01)

    model = transformers.SiglipTextModel.from_pretrained(directory)
    embeddings = model(ids[:3]).pooler_output
    assert compute_relative_error(results["embeddings"], embeddings.detach()) < 1e-4
    quantized = probe(
        "embed-texts", {}, model=SIGLIP, tokenized='["a"]', embedded=json.dumps(TEXTS[:3]), precision="auto"
    )
    assert torch.cosine_similarity(quantized["embeddings"], embeddings).min() > 0.995
    cotangent = torch.randn(embeddings.shape, generator=torch.Generator().manual_seed(0))
    results = probe("text-tower-gradients", {"ids": ids[:3].float(), "cotangent": cotangent}, model=SIGLIP)
    assert_backward_matches(results, model, embeddings, cotangent, "text_model.")


@pytest.mark.parametrize("name", TINY_MODELS)
def test_saved_model_exports_to_onnx(probe, tmp_path, name):
    torch.manual_seed(0)
    model = TINY_MODELS[name]().eval().requires_grad_(False)
    for parameter in model.parameters():
        parameter += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(tmp_path / "backbone")
    mean, std = torch.tensor([0.3, 0.4, 0.6]), torch.tensor([0.2, 0.3, 0.4])
    processor_class = transformers.SiglipImageProcessorPil if name == "siglip" else transformers.BitImageProcessorPil
    processor_class(image_mean=mean.tolist(), image_std=std.tolist()).save_pretrained(tmp_path / "backbone")

    size, model_file, onnx_file = 60, tmp_path / "classifier.safetensors", tmp_path / "classifier.onnx"
    probe("transformer-classifier", {}, model=tmp_path / "backbone", size=size, file=model_file)
    subprocess.run([ROOT / "build/bin/impasto", "export", model_file, "-o", onnx_file], check=True)
    onnx.checker.check_model(onnx_file, full_check=True)

    pixels = torch.randint(256, (3, size, size, 3)).float()
    head = select_prefix(load_file(model_file), "fc.")
    embeddings = embed_images(model.base_model, ((pixels / 255 - mean) / std).permute(0, 3, 1, 2))
    expected = embeddings @ head["weight"].T + head["bias"]
    assert (
        compute_relative_error(probe("file-logits", {"pictures": pixels}, file=model_file)["logits"], expected) < 1e-4
    )
    inputs = {"pictures": np.ascontiguousarray(pixels.permute(0, 3, 1, 2) / 255)}
    (logits,) = onnxruntime.InferenceSession(onnx_file).run(["logits"], inputs)
    assert compute_relative_error(torch.from_numpy(logits), expected) < 1e-4
