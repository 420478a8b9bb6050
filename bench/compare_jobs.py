"""Benchmarks the jobs of `impasto bench`, which do no I/O, against baselines/main.py."""

import argparse
import os
import select
import signal
import subprocess
import time
from collections.abc import Iterator

from compare_runtimes import RUNTIME_VARIANTS, compare_runtimes
from measure import EAGER_FP32, Result, get_baseline_command, log, run_measured, start_process, wait_for_result

JOBS = (
    "stylize-adain",
    "stylize-johnson",
    "detect",
    "embed-siglip",
    "embed-dinov2",
    "train-alexnet",
    "train-resnet18",
    "train-detector",
    "train-vit-detector",
    "train-adain",
    "train-johnson",
)


def get_variants(job: str, device: str) -> tuple[str, ...]:
    """baselines/config.py defines the variants."""
    # torchvision's detector reads its counts back to the host, so a graph cannot capture it.
    can_capture = device == "cuda" and "detect" not in job
    return (EAGER_FP32, "graph", "compile+graph") if can_capture else (EAGER_FP32, "eager", "compile")


def to_measurement(result: Result, device: str) -> Result:
    return {"rate": result["images_per_second"], "mib": result["mib" if device == "cpu" else "peak_memory_mib"]}


class BaselineProcess:
    """One process of baselines/main.py."""

    def __init__(self, job: str, variant: str, impasto_result: Result, args: argparse.Namespace) -> None:
        workload = [impasto_result[key] for key in ("batch", "height", "width", "precision")]
        self.job, self.variant, self.deadline = job, variant, time.monotonic() + args.compile_timeout
        self.process = start_process(*get_baseline_command("main"), job, args.device, variant, *workload, args.seconds)

    def wait_until_ready(self) -> None:
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], max(self.deadline - time.monotonic(), 0))[0]:
            os.kill(self.process.pid, signal.SIGKILL)

    def measure(self) -> Result | None:
        assert self.process.stdin
        try:
            os.write(self.process.stdin.fileno(), b"go\n")
            result = wait_for_result(self.process)
        except (BrokenPipeError, subprocess.CalledProcessError):
            log(f"{self.job}: PyTorch variant {self.variant} failed or exceeded --compile-timeout")
            return None
        log(f"{self.job}: PyTorch {self.variant} {result['images_per_second']:.5g}")
        return result


def compare_group(jobs: list[str], args: argparse.Namespace) -> Iterator[tuple[str, Result]]:
    """The baselines compile concurrently. Then each is timed while all the others wait."""
    impasto_results = {
        job: run_measured(args.program, "bench", job, *args.flags, "--seconds", args.seconds) for job in jobs
    }
    baselines = [
        BaselineProcess(job, variant, impasto_results[job], args)
        for job in jobs
        for variant in args.variants or get_variants(job, args.device)
        if variant not in RUNTIME_VARIANTS
    ]
    for baseline in baselines:
        baseline.wait_until_ready()
    for job, impasto_result in impasto_results.items():
        log(f"{job}: Impasto {impasto_result['images_per_second']:.5g}")
        results = {baseline.variant: baseline.measure() for baseline in baselines if baseline.job == job}
        results["impasto"] = impasto_result
        yield (
            job,
            {
                "workload": f"{impasto_result['height']}x{impasto_result['width']}, batch {impasto_result['batch']}",
                "measurements": {
                    name: to_measurement(result, args.device) for name, result in results.items() if result
                },
                "runtimes": compare_runtimes(job, impasto_result["images_per_second"], args),
            },
        )


def compare_jobs(jobs: list[str], args: argparse.Namespace) -> Iterator[tuple[str, Result]]:
    for group in [jobs] if args.device == "cuda" else [[job] for job in jobs]:
        yield from compare_group(group, args)
