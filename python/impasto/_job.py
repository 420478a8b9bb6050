"""The options that all jobs share, and their progress reports."""

import json
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, TypedDict

from . import _core
from .errors import SkippedFilesWarning

MetricsCallback = Callable[[dict[str, float]], object]


class Options(TypedDict, total=False):
    """Keyword arguments of every job. All but `verbose` are the command line's options."""

    device: str
    precision: Literal["auto", "fp32", "bf16"]
    threads: int | None
    deterministic: bool
    verbose: bool


DEFAULTS: Options = {"device": "auto", "precision": "auto", "threads": None, "deterministic": False, "verbose": True}


def choose_style() -> _core.Style:
    if "ipykernel" in sys.modules:
        return _core.Style.notebook
    return _core.Style.tty if sys.stderr and sys.stderr.isatty() else _core.Style.log


@contextmanager
def create_job(options: Options, on_metrics: MetricsCallback | None = None) -> Iterator[_core.Job]:
    """Yields a job for one call into `_core`, and then warns of the files that it skipped."""
    if unknown := options.keys() - DEFAULTS.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    options = DEFAULTS | options

    def write(text: str) -> None:
        if options["verbose"] and sys.stderr:
            print(text, end="", file=sys.stderr, flush=True)

    job = _core.Job(
        device=options["device"],
        precision=options["precision"],
        threads=options["threads"],
        deterministic=options["deterministic"],
        style=choose_style(),
        write=write,
        on_metrics=None if on_metrics is None else lambda line: on_metrics(json.loads(line)),
    )
    yield job
    if job.skip_messages:
        warnings.warn(SkippedFilesWarning(job.skip_messages), stacklevel=4)  # Past contextlib and the public function.
