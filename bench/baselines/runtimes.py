"""Times one model file of conversion.py in OpenVINO or ONNX Runtime, and prints the result as JSON.

Usage: VARIANT DIRECTORY SECONDS. It reports the faster of two schedules: all cores on one batch, or one image on each.
"""

import json
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from baselines.timing import measure_throughput

Embed = Callable[[np.ndarray], np.ndarray]


def load_openvino(path: Path, shape: tuple[int, ...], is_per_core: bool) -> Embed:
    import openvino

    core = openvino.Core()
    model = core.read_model(path.with_suffix(".xml"))
    model.reshape(list(shape))
    properties = {"NUM_STREAMS": len(os.sched_getaffinity(0))} if is_per_core else {"PERFORMANCE_HINT": "LATENCY"}
    compiled = core.compile_model(model, "CPU", properties)
    if not is_per_core:
        return lambda images: compiled(images)[0]
    queue = openvino.AsyncInferQueue(compiled, 0)
    rows: dict[int, np.ndarray] = {}
    queue.set_callback(lambda request, index: rows.update({index: request.get_output_tensor().data.copy()}))

    def embed(images: np.ndarray) -> np.ndarray:
        for index, image in enumerate(images):
            queue.start_async(image[None], index)
        queue.wait_all()
        return np.concatenate([rows[index] for index in range(len(images))])

    return embed


def load_onnxruntime(path: Path, shape: tuple[int, ...], is_per_core: bool) -> Embed:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    core_count = len(os.sched_getaffinity(0))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1 if is_per_core else core_count
    options.add_free_dimension_override_by_name("batch_size", shape[0])
    session = onnxruntime.InferenceSession(path.with_suffix(".onnx"), options, providers=["CPUExecutionProvider"])

    def embed(images: np.ndarray) -> np.ndarray:
        return session.run(None, {session.get_inputs()[0].name: images})[0]

    pool = ThreadPoolExecutor(core_count)
    return (lambda images: np.concatenate(list(pool.map(embed, images[:, None])))) if is_per_core else embed


def measure_schedule(variant: str, directory: Path, seconds: float, is_per_core: bool) -> dict[str, Any]:
    inputs = np.load(directory / "inputs.npy")
    load = load_openvino if variant.startswith("openvino") else load_onnxruntime
    embed = load(directory / variant, inputs[:1].shape if is_per_core else inputs.shape, is_per_core)
    outputs = []
    rate = measure_throughput(lambda: outputs.append(embed(inputs)), len(inputs), seconds)
    return {"images_per_second": rate, "embeddings": outputs[-1].ravel().tolist()}


def main() -> None:
    variant, directory, seconds = sys.argv[1], Path(sys.argv[2]), float(sys.argv[3])
    results = [measure_schedule(variant, directory, seconds, is_per_core) for is_per_core in (False, True)]
    print(json.dumps(max(results, key=lambda result: result["images_per_second"])))


if __name__ == "__main__":
    main()
