"""The outputs of `predict` in the tools of their formats, and the metrics of `eval` against scikit-learn."""

import csv
import json
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import datumaro
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import transformers
from conftest import ROOT
from iiif_prezi3 import AnnotationPage
from label_studio_sdk.label_interface import LabelInterface
from PIL import Image, ImageOps
from pycocotools.coco import COCO
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from sklearn.metrics import average_precision_score, precision_score, recall_score

MODEL = "model.safetensors"
CLASSES = ["dog", "é", '"2"']
IDENTIFIER = "http://vocab.getty.edu/aat/300265714"
IMAGE_NAMES = ["a.jpg", "a.png", "sub/b & c.jpg"]
ORIENTATION_TAG = 0x0112
OPTIONS = ["--min-confidence", "0", "--top-k", "2"]


def run_impasto(*arguments: str) -> Any:
    command = [str(ROOT / "build/bin/impasto"), *arguments, "--json", "--threads", "1", "--precision", "fp32"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def run_exiftool(*arguments: str) -> str:
    return subprocess.run(["exiftool", *arguments], check=True, capture_output=True, text=True).stdout


def read_xmp(path: str) -> Any:
    return json.loads(run_exiftool("-json", "-struct", "-G1", "-XMP:all", "-ExifTool:Warning", path))[0]


def read_rows(path: str) -> list[dict[str, str]]:
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def get_box(row: dict[str, str]) -> list[float]:
    """Returns x, y, width and height. A tag covers its image."""
    if "left" not in row:
        return [0, 0, *ImageOps.exif_transpose(Image.open(row["file"])).size]
    left, top, right, bottom = (float(row[key]) for key in ("left", "top", "right", "bottom"))
    return [left, top, right - left, bottom - top]


def write_noise(path: Path, seed: int, orientation: int = 1) -> None:
    random = np.random.default_rng(seed)
    exif = Image.Exif()
    exif[ORIENTATION_TAG] = orientation
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray((random.random((64, 96, 3)) * random.random(3) * 255).astype(np.uint8)).save(path, exif=exif)


@pytest.fixture(autouse=True)
def working_directory(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IMPASTO_EMBEDDING_CACHE_GB", "0")


@pytest.fixture(params=["classifier", "detector"])
def rows(request: pytest.FixtureRequest, probe: Callable[..., Any]) -> list[dict[str, str]]:
    """Writes a model and three images, of which one is rotated. Returns the rows of their CSV."""
    probe("new-file", {}, kind=request.param, architecture="resnet18", size=64, file=MODEL)
    metadata = safe_open(MODEL, "pt").metadata() | {"class_identifiers": json.dumps([IDENTIFIER] * 3)}
    save_file({name: tensor.clone() for name, tensor in load_file(MODEL).items()}, MODEL, metadata)
    for index, name in enumerate(IMAGE_NAMES):
        write_noise(Path("art", name), index, orientation=6 if index == 2 else 1)
    run_impasto("predict", MODEL, "art", "-o", "expected.csv", *OPTIONS)
    table = read_rows("expected.csv")
    assert [row["identifier"] for row in table] == [IDENTIFIER] * 6
    return table


def test_exiftool_reads_sidecars(rows: list[dict[str, str]]) -> None:
    run_exiftool(
        *("-o", "art/a.jpg.xmp", "-XMP-dc:Subject=mine", "-XMP-dc:Title=<A> & B", "-XMP-dc:Title-fr=Été"),
        *("-XMP-xmp:Rating=4", "-XMP-iptcExt:ImageRegion={RId=face,RegionBoundary={RbShape=circle,RbRx=0.2}}"),
    )
    before = read_xmp("art/a.jpg.xmp")
    images = [Path("art", name).read_bytes() for name in IMAGE_NAMES]
    for _ in range(2):
        run_impasto("predict", MODEL, "art", "-o", "art", "--format", "xmp", *OPTIONS)
        # ExifTool rewrites the packet in its own layout, which the second run has to recognize.
        run_exiftool("-overwrite_original", "-XMP-xmp:Label=red", "art/a.jpg.xmp")
    assert images == [Path("art", name).read_bytes() for name in IMAGE_NAMES]

    for name in IMAGE_NAMES:
        xmp = read_xmp(f"art/{name}.xmp")
        expected = [row for row in rows if row["file"] == f"art/{name}"]
        keywords = ["mine"] * (name == "a.jpg") + list(dict.fromkeys(row["class"] for row in expected))
        assert "ExifTool:Warning" not in xmp
        assert xmp["XMP-dc:Subject"] == keywords
        assert [term["CvTermId"] for term in xmp["XMP-iptcExt:AboutCvTerm"]] == [IDENTIFIER]
        regions = [region for region in xmp.get("XMP-iptcExt:ImageRegion", []) if region["RId"] != "face"]
        for region, row in zip(regions, [row for row in expected if "left" in row], strict=True):
            x, y, width, height = get_box(row)
            stored = [y, 64 - x - width, height, width] if name == IMAGE_NAMES[2] else [x, y, width, height]
            boundary = [region["RegionBoundary"][key] for key in ("RbX", "RbY", "RbW", "RbH")]
            assert region["Name"] == row["class"]
            assert np.multiply(boundary, [96, 64, 96, 64]) == pytest.approx(stored, abs=0.03)

    after = read_xmp("art/a.jpg.xmp")
    assert after["XMP-iptcExt:ImageRegion"][0] == before.pop("XMP-iptcExt:ImageRegion")[0]
    del before["XMP-dc:Subject"]
    assert {key: after[key] for key in before} == before


def test_pycocotools_and_datumaro_read_the_coco_dataset(rows: list[dict[str, str]]) -> None:
    Path("art/a.png").unlink()  # Datumaro identifies an image by its name without the extension.
    del rows[2:4]
    path = "coco/annotations/instances_default.json"
    run_impasto("predict", MODEL, "art", "-o", path, "--format", "coco", *OPTIONS)
    coco = COCO(path)
    for annotation, row in zip(coco.loadAnns(coco.getAnnIds()), rows, strict=True):
        assert "art/" + coco.imgs[annotation["image_id"]]["file_name"] == row["file"]
        assert coco.cats[annotation["category_id"]]["name"] == row["class"]
        assert annotation["bbox"] == pytest.approx(get_box(row), abs=0.02)

    # CVAT imports through Datumaro.
    shutil.copytree("art", "coco/images/default")
    dataset = datumaro.Dataset.import_from("coco", "coco_instances")
    labels = dataset.categories()[datumaro.AnnotationType.label]
    annotations = sorted((annotation for item in dataset for annotation in item.annotations), key=lambda item: item.id)
    for annotation, row in zip(annotations, rows, strict=True):
        assert labels[annotation.label].name == row["class"]
        assert annotation.get_bbox() == pytest.approx(get_box(row), abs=0.02)
        assert annotation.attributes["score"] == float(row["confidence"])


def test_label_studio_validates_the_tasks(rows: list[dict[str, str]]) -> None:
    run_impasto("predict", MODEL, "art", "-o", "tasks.json", "--format", "label-studio", *OPTIONS)
    interface = LabelInterface(Path("tasks.config.xml").read_text())
    interface.validate()
    tasks = json.loads(Path("tasks.json").read_text())
    assert len(tasks) == len(IMAGE_NAMES)
    for task in tasks:
        assert interface.validate_task({"data": task["data"]})
        (prediction,) = task["predictions"]
        assert interface.validate_prediction(prediction, return_errors=True) == []

    for result, row in zip(tasks[2]["predictions"][0]["result"], rows[4:], strict=False):
        value = result["value"]
        assert value[result["type"]][0] == row["class"]
        if "left" in row:
            percentages = [value[key] for key in ("x", "y", "width", "height")]
            assert np.multiply(percentages, [0.64, 0.96, 0.64, 0.96]) == pytest.approx(get_box(row), abs=0.03)
        value[result["type"]] = ["no such class"]
    assert not interface.validate_prediction(tasks[2]["predictions"][0])


def test_iiif_prezi_reads_the_annotation_page(rows: list[dict[str, str]]) -> None:
    run_impasto("predict", MODEL, "art", "-o", "page.json", "--format", "iiif", *OPTIONS)
    page = AnnotationPage(**json.loads(Path("page.json").read_text()))
    assert [item["body"][0]["value"] for item in json.loads(page.json())["items"]] == [row["class"] for row in rows]


@pytest.mark.parametrize("has_several_tags", [False, True])
@pytest.mark.parametrize("backbone", ["tiny", "random:resnet18"])
def test_metrics_and_onnx_follow_predict(backbone: str, has_several_tags: bool) -> None:
    torch.manual_seed(0)
    config = transformers.Dinov2Config(
        hidden_size=16, num_hidden_layers=1, num_attention_heads=2, image_size=32, patch_size=8
    )
    transformers.Dinov2Model(config).save_pretrained("tiny")
    Path("tiny/preprocessor_config.json").write_text('{"size": {"shortest_edge": 32}, "crop_size": 32}')
    names = [f"art/{index}.png" for index in range(30)]
    pixels = (torch.rand(30, 32, 32, 3) * torch.rand(30, 1, 1, 3) * 255).round()
    brightness = pixels.mean((1, 2)).numpy()
    truth = brightness >= brightness.max(1, keepdims=True) * (0.7 if has_several_tags else 1)
    colors = np.array(["red", "green", "blue"])
    Path("art").mkdir()
    for name, image in zip(names, pixels, strict=True):
        Image.fromarray(image.byte().numpy()).save(name)
    lines = [f"{name},{color}\n" for name, mask in zip(names, truth, strict=True) for color in colors[mask]]
    Path("labels.csv").write_text("file,class\n" + "".join(lines))
    Path("recipe.toml").write_text(
        "" if backbone == "tiny" else "teacher = 'tiny'\nsize = 32\nsteps = 4\nbatch_size = 8\n"
    )
    run_impasto(*f"adapt --photos labels.csv --art art -o run --backbone {backbone} --config recipe.toml".split())

    def predict_confidences(output: str, *options: str) -> np.ndarray:
        run_impasto("predict", "run", "art", "-o", output, *options)
        values = {(row["file"], row["class"]): float(row["confidence"]) for row in read_rows(output)}
        return np.array([[values.get((name, color), -1) for color in colors] for name in names])

    confidences = predict_confidences("all.csv", "--top-k", "3")
    threshold = str(np.median(confidences.max(1)))
    tags = predict_confidences("tags.csv", "--min-confidence", threshold) >= 0
    choices = predict_confidences("forced.csv", "--min-confidence", "0") >= 0
    metrics = run_impasto("eval", "run", "labels.csv", "--min-confidence", threshold)
    assert metrics["top1"] == pytest.approx(truth[choices].mean())
    assert metrics["precision"] == pytest.approx(precision_score(truth, tags, average="micro"))
    assert metrics["recall"] == pytest.approx(recall_score(truth, tags, average="micro"))
    assert metrics["mean_ap"] == pytest.approx(average_precision_score(truth, confidences), abs=0.01)

    run_impasto("export", "run", "-o", "model.onnx")
    onnx.checker.check_model("model.onnx", full_check=True)
    session = onnxruntime.InferenceSession("model.onnx")
    order = [json.loads(session.get_modelmeta().custom_metadata_map["classes"]).index(color) for color in colors]
    (exported,) = session.run(["confidences"], {"pictures": (pixels.permute(0, 3, 1, 2) / 255).numpy()})
    assert exported[:, order] == pytest.approx(confidences, abs=1e-3)
