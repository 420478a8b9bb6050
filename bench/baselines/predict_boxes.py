"""`impasto predict` for a detector on a frozen DINOv2, in PyTorch on the CPU, from image files to a CSV file."""

import argparse
import csv
import json
import math
import time
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor

from baselines.config import Config
from baselines.files import list_images, map_inference, normalize, to_float_images
from baselines.vit_detector import VitDetector, encode_tokens


def choose_input_size(original: tuple[int, int], size: int, step: int) -> tuple[int, int]:
    """Returns the width and height that Impasto stretches an image to."""
    cells = size // step
    grids = [((cells**2 + short // 2) // short, short) for short in range(cells, (cells - 1) // 2, -1)]
    long, short = min(grids, key=lambda grid: abs(math.log(grid[0] / grid[1] * min(original) / max(original))))
    return (long * step, short * step) if original[0] >= original[1] else (short * step, long * step)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variant", help="eager, compile or int8")
    for name in ("model", "images", "output"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()

    metadata = safe_open(args.model, "pt").metadata()
    classes, config = json.loads(metadata["classes"]), Config("cpu", args.variant, 1, 0, 0, args.variant != "int8")
    name = "facebook/dinov2-small" if metadata["backbone"] == "dinov2" else metadata["backbone"]
    backbone = config.prepare_frozen(transformers.Dinov2Model.from_pretrained(name))
    if args.variant == "int8":
        backbone = torch.ao.quantization.quantize_dynamic(backbone, {torch.nn.Linear})
    patch_size, widths = backbone.config.patch_size, (int(metadata["pyramid_width"]), int(metadata["head_width"]))
    heads = VitDetector(3 * backbone.config.hidden_size, patch_size, len(classes), *widths)
    heads.load_state_dict(load_file(args.model))
    heads = config.prepare_trainable(heads).eval()
    encode = config.maybe_compile(lambda images: encode_tokens(backbone, images).float())

    def load(path: Path) -> tuple[Path, tuple[int, int], Tensor]:
        with Image.open(path) as file:
            original, size = file.size, choose_input_size(file.size, int(metadata["size"]), 4 * patch_size)
            file.draft("RGB", size)
            pixels = np.array(file.convert("RGB").resize(size, Image.Resampling.BILINEAR))
        return path, original, torch.from_numpy(pixels)[None]

    def detect(item: tuple[Path, tuple[int, int], Tensor]) -> list[list[object]]:
        path, (width, height), pixels = item
        tokens = encode(normalize(to_float_images(pixels, config), config))
        boxes, scores, labels = heads.detect(tokens, [(pixels.shape[1], pixels.shape[2])])[0]
        boxes = boxes * torch.tensor([width / pixels.shape[2], height / pixels.shape[1]] * 2)
        rows = zip(labels.tolist(), scores.tolist(), boxes.tolist(), strict=True)
        return [[path, classes[label - 1], score, *box] for label, score, box in rows]

    paths = list_images(args.images)
    if args.variant == "compile":  # Compilation, once for each input shape, is not timed.
        list(map_inference(list({load(path)[2].shape: path for path in paths}.values()), load, detect, config))
    start_time = time.perf_counter()
    with args.output.open("w", newline="") as file:
        for rows in map_inference(paths, load, detect, config):
            csv.writer(file).writerows(rows)
    print(json.dumps({"loop_seconds": time.perf_counter() - start_time}))


if __name__ == "__main__":
    main()
