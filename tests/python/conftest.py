"""Tiny datasets and models. The package and the programs are those of build/, or of IMPASTO_BUILD."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("IMPASTO_BUILD", ROOT / "build"))
sys.path.insert(0, str(BUILD / "python"))
os.environ.update(PYTHONPATH=str(BUILD / "python"), HF_HUB_OFFLINE="1", IMPASTO_EMBEDDING_CACHE_GB="0")

# Results are bitwise equal only on one device and with one thread count.
CPU = {"device": "cpu", "threads": 1}


def write_images(directory, count, color, rng):
    directory.mkdir(parents=True)
    for index in range(count):
        pixels = rng.integers(0, 128, (40, 44 + 4 * (index % 2), 3)) + color
        Image.fromarray(pixels.astype(np.uint8)).save(directory / f"{index}.png")


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Has photos/, art/, boxes.json, and siglip/ and dinov2/, which replace the hub's models of those names."""
    directory = tmp_path_factory.mktemp("data")
    rng = np.random.default_rng(0)
    for domain in ["photos", "art"]:
        write_images(directory / domain / "horse", 4, (127, 0, 0), rng)
        write_images(directory / domain / "boat", 4, (0, 0, 127), rng)
    images = [{"id": n, "file_name": f"photos/horse/{n}.png", "width": 44, "height": 40} for n in (0, 2)]
    boxes = [{"id": n + 1, "image_id": n, "category_id": 1, "bbox": [4, 4, 28, 30]} for n in (0, 2)]
    coco = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "person"}]}
    (directory / "boxes.json").write_text(json.dumps(coco))
    subprocess.run([BUILD / "bin/write-tiny-transformers", directory], check=True)
    return directory


@pytest.fixture
def workspace(data, tmp_path, monkeypatch):
    """A new working directory, with a copy of `data`."""
    shutil.copytree(data, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    shutil.rmtree(tmp_path)  # Checkpoints are large.


def run_command(line):
    """Runs the program, and returns its --json output."""
    command = [BUILD / "bin/impasto", *line.split(), "--device", "cpu", "--threads", "1", "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def run_python(source, **environment):
    """Runs `source` in a new interpreter, and returns what it prints."""
    command = [sys.executable, "-c", source]
    return subprocess.check_output(command, env=os.environ | environment, text=True, timeout=120)


def read_pixels(file):
    return np.asarray(Image.open(file))
