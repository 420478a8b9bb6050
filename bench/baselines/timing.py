"""Times a step as `impasto bench` does. It does not import PyTorch, so that other runtimes can use it."""

import math
import statistics
import time
from collections.abc import Callable


def measure_throughput(
    step: Callable[[], object], batch_size: int, seconds: float, synchronize: Callable[[], None] | None = None
) -> float:
    """Returns images per second: the median of three rounds that take about `seconds` in total."""

    def time_steps(step_count: int) -> float:
        start = time.perf_counter()
        for _ in range(step_count):
            step()
        if synchronize:
            synchronize()
        return time.perf_counter() - start

    # A step that is longer than a round needs no second warm-up, and is a round by itself.
    if time_steps(1) < seconds or synchronize:
        time_steps(1)
    step_seconds = time_steps(1)
    step_count = math.ceil(seconds / 3 / step_seconds)
    round_seconds = [
        step_seconds if step_count == 1 else time_steps(step_count),
        time_steps(step_count),
        time_steps(step_count),
    ]
    return batch_size * step_count / statistics.median(round_seconds)
