"""Times Impasto and its baselines in turn on the same workloads, and writes the tables and chart of docs/speed.md.

Each row is saved as it ends, so rows can be run one at a time. The tables hold all that have been saved.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from compare_commands import COMMANDS, CommandBenchmark, compare_adain_script, compare_command, time_cold_start
from compare_jobs import JOBS, compare_jobs
from measure import BENCH_DIRECTORY, EAGER_FP32, Result, log, run_measured
from tables import render_chart, render_markdown

FILE_ROWS = (*COMMANDS, "adain-script", "cold-start")
ROWS = (*JOBS, "kernels", *FILE_ROWS)
GROUPS = {"all": ROWS, "jobs": JOBS, "files": FILE_ROWS, "none": ()}


def compare_kernels(args: argparse.Namespace) -> Result:
    command: list[str | Path] = [
        sys.executable,
        BENCH_DIRECTORY / "compare_kernels.py",
        "--device",
        args.device,
        "--program",
        args.program,
    ]
    return {"markdown": subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout}


def compare_file_row(name: str, benchmark: CommandBenchmark) -> Result:
    if name in COMMANDS:
        return compare_command(name, benchmark)
    return compare_adain_script(benchmark) if name == "adain-script" else time_cold_start(benchmark)


def measure_rows(names: list[str], args: argparse.Namespace) -> Iterator[tuple[str, Result]]:
    yield from compare_jobs([name for name in names if name in JOBS], args)
    if "kernels" in names:
        yield "kernels", compare_kernels(args)
    if file_rows := [name for name in names if name in FILE_ROWS]:
        with tempfile.TemporaryDirectory(prefix="impasto-bench-") as directory:
            benchmark = CommandBenchmark(Path(directory), args)
            for name in file_rows:
                try:
                    yield name, compare_file_row(name, benchmark)
                except subprocess.CalledProcessError as error:
                    log(f"{name}: {error}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=["all"], help=", ".join([*GROUPS, *ROWS]))
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--variants", nargs="+", help="see baselines/config.py and compare_runtimes.py")
    parser.add_argument("--seconds", type=float, default=3, help="about how long to time each job")
    parser.add_argument("--compile-timeout", "--patience", type=float, default=1800, help="seconds for a baseline")
    parser.add_argument("--photos", type=Path, help="a directory of .jpg files, instead of generated ones")
    parser.add_argument("--images", "--pictures", dest="image_count", type=int, default=2000, help="per command")
    parser.add_argument(
        "--adain-images",
        "--adain-pictures",
        dest="adain_image_count",
        type=int,
        default=1000,
        help="for Impasto in the row adain-script",
    )
    parser.add_argument("--adain-sample", type=int, default=10, help="how many of those the PyTorch script takes")
    parser.add_argument("--program", type=Path, default=BENCH_DIRECTORY.parent / "build/bin/impasto")
    parser.add_argument(
        "-o", "--output", type=Path, help="for the rows, tables and chart (default: build/bench/DEVICE)"
    )
    args = parser.parse_args()
    args.rows = list(dict.fromkeys(name for requested in args.rows for name in GROUPS.get(requested, (requested,))))
    if unknown := [name for name in args.rows if name not in ROWS]:
        parser.error(f"unknown row {unknown[0]}; expected one of {', '.join(ROWS)}")
    args.variants = [EAGER_FP32 if variant == "usual" else variant for variant in args.variants or []]
    args.output = args.output or BENCH_DIRECTORY.parent / "build/bench" / args.device
    args.flags = ["--device", args.device, "--json"]
    return args


def main() -> None:
    args = parse_arguments()
    doctor = run_measured(args.program, "doctor", *args.flags)
    args.precision = doctor["precision"]
    device, core_count = doctor["cpu" if args.device == "cpu" else "gpu"], len(os.sched_getaffinity(0))
    environment = f"{device}, {core_count} cores, {args.precision}, PyTorch {version('torch')}."
    image_source = f" The images are {'photos' if args.photos else 'generated'}."

    args.output.mkdir(parents=True, exist_ok=True)
    missing = set(args.rows)
    for name, row in measure_rows(args.rows, args):
        row["environment"] = environment + (image_source if name in FILE_ROWS else "")
        (args.output / f"{name}.json").write_text(json.dumps(row))
        missing.remove(name)

    rows = {name: json.loads(path.read_text()) for name in ROWS if (path := args.output / f"{name}.json").exists()}
    rows = {name: row for name, row in rows.items() if "environment" in row}  # Skips rows saved in another layout.
    (args.output / "tables.md").write_text(render_markdown(rows))
    (args.output / "speed.svg").write_text(render_chart(rows))
    print(render_markdown(rows))
    log(f"Wrote tables.md and speed.svg in {args.output}")
    if missing:
        sys.exit(
            f"Impasto failed in {', '.join(sorted(missing))}, so any results for those rows are from an earlier run"
        )


if __name__ == "__main__":
    main()
