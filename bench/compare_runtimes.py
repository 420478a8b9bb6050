"""Benchmarks the embedding jobs on the CPU against OpenVINO and ONNX Runtime, with each one's cosine to float32."""

import argparse
import array
import json
import math
import os
import subprocess
import sys
from pathlib import Path

from measure import BENCH_DIRECTORY, Result, get_baseline_command, log, run_measured

MODELS = {"embed-siglip": "google/siglip-base-patch16-224", "embed-dinov2": "facebook/dinov2-small"}
RUNTIME_VARIANTS = (
    "openvino-fp32",
    "onnxruntime-fp32",
    "openvino-int8-static",
    "openvino-int8-weights",
    "onnxruntime-int8-dynamic",
    "onnxruntime-int8-blocks",
)
BATCH_SIZE, CALIBRATION_COUNT = 8, 16
NO_TELEMETRY = ("env", "OPENVINO_TELEMETRY_OPTOUT=1", "NNCF_CI=1")


def convert_model(job: str, args: argparse.Namespace) -> Path:
    """Returns the directory of baselines/conversion.py's files. A later run on the same images reuses them."""
    source, count = args.photos or args.output / "generated", BATCH_SIZE + CALIBRATION_COUNT
    if not args.photos and not source.exists():
        subprocess.run([sys.executable, BENCH_DIRECTORY / "make_inputs.py", "images", source, str(count)], check=True)
    files = sorted(str(path.resolve()) for path in source.rglob("*") if path.suffix.lower() == ".jpg")[:count]
    if len(files) < count:
        sys.exit(f"{source} has {len(files)} .jpg files; expected at least {count}")
    directory: Path = args.output / job
    reference = directory / "reference.json"
    if not reference.exists() or json.loads(reference.read_text())["files"] != files:
        directory.mkdir(exist_ok=True)
        reference.unlink(missing_ok=True)
        command = [*NO_TELEMETRY, *get_baseline_command("conversion"), MODELS[job], str(directory), str(BATCH_SIZE)]
        subprocess.run([*command, *files], stdout=sys.stderr, check=True)
    return directory


def compute_cosines(values: list[float], directory: Path) -> Result:
    """`values` holds the embeddings of the batch, one after another."""
    cosines = []
    for index, expected in enumerate(json.loads((directory / "reference.json").read_text())["embeddings"]):
        actual = values[index * len(expected) : (index + 1) * len(expected)]
        product = sum(a * b for a, b in zip(actual, expected, strict=True))
        cosines.append(product / math.hypot(*actual) / math.hypot(*expected))
    return {"mean_cosine": sum(cosines) / len(cosines), "min_cosine": min(cosines)}


def embed_with_impasto(directory: Path, args: argparse.Namespace) -> list[float]:
    """Runs the oracle's probe, which is built beside the program. Its output file ends with its only tensor."""
    output = directory / "impasto.safetensors"
    command = [args.program.with_name("probe"), "embed-files", directory / "probe.safetensors", output]
    subprocess.run(command, env=os.environ | {"IMPASTO_EMBEDDING_CACHE_GB": "0"}, check=True)
    contents = output.read_bytes()
    return list(array.array("f", contents[8 + int.from_bytes(contents[:8], "little") :]))


def measure_runtime(variant: str, directory: Path, seconds: float) -> Result:
    result = run_measured(*NO_TELEMETRY, *get_baseline_command("runtimes"), variant, directory, seconds)
    log(f"{directory.name}: {variant} {result['images_per_second']:.5g}")
    return {"rate": result["images_per_second"], **compute_cosines(result["embeddings"], directory)}


def compare_runtimes(job: str, impasto_rate: float, args: argparse.Namespace) -> Result:
    variants = [variant for variant in RUNTIME_VARIANTS if not args.variants or variant in args.variants]
    if job not in MODELS or args.device != "cpu" or not variants:
        return {}
    directory = convert_model(job, args)
    results = {variant: measure_runtime(variant, directory, args.seconds) for variant in variants}
    return results | {
        "impasto": {"rate": impasto_rate, **compute_cosines(embed_with_impasto(directory, args), directory)}
    }
