"""Times one job in one variant of PyTorch, as `impasto bench` times it, and prints the result as JSON.

It compiles first, prints "ready", and waits for a line on stdin before it times anything.
"""

import argparse
import json

import torch

from baselines.config import Config, Step
from baselines.jobs import JOBS
from baselines.timing import measure_throughput


def measure_pytorch_throughput(step: Step, config: Config, seconds: float) -> float:
    synchronize = torch.cuda.synchronize if config.device == "cuda" else None
    return measure_throughput(step, config.batch_size, seconds, synchronize)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("device")
    parser.add_argument("variant")
    for name in ("batch", "height", "width"):
        parser.add_argument(name, type=int)
    parser.add_argument("precision")
    parser.add_argument("seconds", type=float)
    args = parser.parse_args()

    config = Config(args.device, args.variant, args.batch, args.height, args.width, args.precision == "bf16")
    # This flag is part of cuDNN's plan cache key, so plans chosen while other processes use the GPU are not timed.
    torch.backends.cudnn.deterministic = True
    step = JOBS[args.job](config)
    if "compile" in config.variant:
        step()
        torch.cuda.empty_cache()
    print("ready", flush=True)
    input()
    torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark = False, config.is_optimized
    rate = measure_pytorch_throughput(config.maybe_capture_graph(step), config, args.seconds)
    gpu_mib = torch.cuda.max_memory_allocated() >> 20 if args.device == "cuda" else 0
    print(json.dumps({"images_per_second": rate, "peak_memory_mib": gpu_mib}))


if __name__ == "__main__":
    main()
