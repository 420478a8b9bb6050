"""Fails if a source file includes a header of a layer that depends on its own."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# In dependency order. A file belongs to the longest entry that is a prefix of its path.
LAYERS = [
    "base/",
    "tensor/",
    "distributed/",
    "kernels/",
    "autograd/",
    "nn/",
    "models/",
    "data/",
    "pipelines/common/",
    "pipelines/analysis/",
    "pipelines/tagging/",
    "pipelines/inference/",
    "pipelines/trained_classifier.",  # Part of inference/; its path is public API.
    "pipelines/search/",
    "pipelines/evaluation/",
    "pipelines/stylization/",
    "pipelines/stylize.",  # Methods call these two entry points.
    "pipelines/select_styles.",
    "pipelines/reports/",
    "pipelines/training/",
    "pipelines/methods/",
    "pipelines/onnx/",
    "pipelines/benchmarks/",
    "pipelines/",
    "experiments/",
    "cli/",
    "python/bindings/",
]
# data/ is listed after these layers but must not depend on them.
FORBIDDEN = {"data/": {"kernels/", "autograd/", "nn/", "models/"}}


def find_layer(path: str) -> str | None:
    return max((layer for layer in LAYERS if path.startswith(layer)), key=len, default=None)


def find_violations(path: str, source: str) -> list[str]:
    layer = find_layer(path)
    if layer is None:
        return []
    allowed = set(LAYERS[: LAYERS.index(layer) + 1]) - FORBIDDEN.get(layer, set())
    headers = re.findall(r'#include "(\w+/[^"]+)"', source)
    return [f"{path} includes {header}" for header in headers if find_layer(header) not in allowed | {None}]


def main() -> None:
    violations = []
    for directory in sorted({layer.split("/")[0] for layer in LAYERS}):
        for path in sorted((ROOT / directory).rglob("*")):
            if path.is_file():
                violations += find_violations(path.relative_to(ROOT).as_posix(), path.read_text())
    sys.exit("\n".join(violations) or None)


if __name__ == "__main__":
    main()
