"""Times Impasto's kernels and PyTorch's alternately, both with cold caches, and prints a Markdown table."""

import argparse
import math
from typing import Any

import torch
from baselines.config import Config, Step, get_optimized_dtype
from baselines.kernels import KERNELS, Shape
from baselines.main import measure_pytorch_throughput
from measure import BENCH_DIRECTORY, run_measured

MIN_LAUNCH_COUNTS = {"cpu": 1, "cuda": 16}


def capture_graph(step: Step) -> Step:
    """torch.cuda.graph would collect garbage first, which takes longer than the timing."""
    step()
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    step()
    graph.capture_end()
    return graph.replay


def measure_microseconds(operand_sets: list[Step], args: argparse.Namespace) -> float:
    """Cycles through the operand sets and keeps a result for each, as `impasto bench kernel` does."""
    launch_count = math.ceil(MIN_LAUNCH_COUNTS[args.device] / len(operand_sets)) * len(operand_sets)
    results: list[object] = [None] * len(operand_sets)

    def step() -> None:
        for index in range(launch_count):
            results[index % len(operand_sets)] = operand_sets[index % len(operand_sets)]()

    config = Config(args.device, "eager", launch_count, 0, 0, False)
    return 1e6 / measure_pytorch_throughput(
        capture_graph(step) if args.device == "cuda" else step, config, args.seconds
    )


def format_shape(shape: Shape) -> str:
    return "x".join(map(str, shape))


def compare_kernel(kernel: str, args: argparse.Namespace) -> dict[str, Any]:
    make_passes, shapes = KERNELS[kernel]
    if args.device == "cuda":
        shapes = shapes + [(8 * batch, *rest) for batch, *rest in shapes]
    options = ["--device", args.device, "--precision", args.precision, "--seconds", args.seconds, "--json"]
    impasto_result = run_measured(
        args.program, "bench", "kernel", kernel, "--shape", ",".join(map(format_shape, shapes)), *options
    )
    dtype = get_optimized_dtype(args.device, impasto_result["precision"] == "bf16")
    for shape in shapes:
        timings = impasto_result[format_shape(shape)]
        with torch.device(args.device):
            operand_sets = [
                make_passes(shape, dtype) for _ in range(max(timing["sets"] for timing in timings.values()))
            ]
        for name, timing in timings.items():
            baseline_us = measure_microseconds([passes[name] for passes in operand_sets[: timing["sets"]]], args)
            impasto_us = timing["microseconds"]
            print(
                f"| {kernel} | {format_shape(shape)} | {name} | {baseline_us:.1f} | {impasto_us:.1f}",
                f"| {baseline_us / impasto_us:.2f}x",
                f"| {timing['gb_per_second']:.0f} | {timing['of_copy']:.0%} | {timing['gflop_per_second']:.0f} |",
                flush=True,
            )
        if args.device == "cuda":
            torch.cuda.empty_cache()
    return impasto_result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=list(KERNELS))
    parser.add_argument("--device", choices=MIN_LAUNCH_COUNTS, default="cpu")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--seconds", type=float, default=0.03, help="for each pass")
    parser.add_argument("--program", default=BENCH_DIRECTORY.parent / "build/bin/impasto")
    args = parser.parse_args()

    if args.device == "cuda":
        torch.cuda.set_stream(torch.cuda.Stream())  # A backward pass is captured on the stream of its forward pass.
    print("| Kernel | Shape | Pass | PyTorch, us | Impasto, us | Speedup | GB/s | Of copy bandwidth | GFLOP/s |")
    print("|---" * 9 + "|")
    for kernel in args.kernels:
        impasto_result = compare_kernel(kernel, args)
    print(
        f"\n{impasto_result['device']}, {impasto_result['precision']}, PyTorch {torch.__version__}.",
        f"The copy bandwidth is {impasto_result['copy_gb_per_second']:.0f} GB/s. torchvision's RoIAlign is float32.",
    )


if __name__ == "__main__":
    main()
