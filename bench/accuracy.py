"""Trains and evaluates the PACS runs behind the results for `--method self-training` in docs/reproducing.md.

Each run's metrics are saved as it ends, and a run with saved metrics is not repeated.
"""

import argparse
import csv
import json
import random
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path
from urllib.parse import quote

from measure import BENCH_DIRECTORY, Result, log, run_measured

DOMAINS = ("art_painting", "cartoon", "sketch")
ABSENT_CLASSES = ("giraffe", "horse")
CONFIDENCE_THRESHOLD = 0.8

ImagePaths = list[Path]


@dataclass
class Domain:
    images: ImagePaths
    held_out: ImagePaths
    unrelated: ImagePaths


def select_all(domain: Domain) -> ImagePaths:
    return domain.images


def sample_images(images: ImagePaths, count: int) -> ImagePaths:
    return random.Random(0).sample(images, min(count, len(images)))


def select_sample(count: int, domain: Domain) -> ImagePaths:
    return sample_images(domain.images, count)


def select_present_classes(domain: Domain) -> ImagePaths:
    return [image for image in domain.images if image.parent.name not in ABSENT_CLASSES]


def select_half_unrelated(domain: Domain) -> ImagePaths:
    count = min(len(domain.images), len(domain.unrelated))
    return sample_images(domain.images, count) + sample_images(domain.unrelated, count)


@dataclass
class Trial:
    recipe: str = ""
    art: Callable[[Domain], ImagePaths] = select_all
    evaluated: dict[str, Callable[[Domain], ImagePaths]] = field(default_factory=lambda: {"": select_all})
    predicted: dict[str, Callable[[Domain], ImagePaths]] = field(default_factory=dict)
    is_flattened: bool = False


COLLECTIONS = {
    **{str(count): Trial(art=partial(select_sample, count)) for count in (10, 150, 500)},
    "absent": Trial(
        art=select_present_classes, evaluated={"": select_all, ", on the classes present": select_present_classes}
    ),
    "unrelated": Trial(
        art=select_half_unrelated, predicted={"related": select_all, "unrelated": lambda domain: domain.unrelated}
    ),
}
TRIALS = {
    "self-training": Trial(),
    "style": Trial('method = "style"'),
    "renamed": Trial(is_flattened=True),
    "held-out": Trial(
        art=lambda domain: sorted({*domain.images} - {*domain.held_out}), evaluated={"": lambda domain: domain.held_out}
    ),
    **COLLECTIONS,
    **{f"{name}-style": replace(trial, recipe='method = "style"') for name, trial in COLLECTIONS.items()},
}


def get_trial(name: str) -> Trial:
    """An unknown `name` is a line of a recipe, such as neighbours=0."""
    return TRIALS.get(name) or Trial(name)


def link_images(images: ImagePaths, directory: Path, is_flattened: bool = False) -> Path:
    for index, image in enumerate(sample_images(images, len(images))):
        link = directory / (f"{index}{image.suffix}" if is_flattened else Path(*image.parts[-2:]))
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(image.resolve())
    return directory


def load_domain(name: str, args: argparse.Namespace) -> Domain:
    held_out = (args.splits / f"{name}_val.txt").read_text().split() if args.splits else []
    unrelated = sorted(args.unrelated.rglob("*.jpg")) if args.unrelated else []
    return Domain(sorted((args.pacs / name).glob("*/*")), [args.pacs / line for line in held_out], unrelated)


def predict_confidences(run: Path, images: Path, program: Path, flags: list[object]) -> list[float]:
    table = images.with_suffix(".csv")
    run_measured(program, "predict", run, images, "-o", table, *flags)
    with table.open() as rows:
        return [float(row["confidence"]) for row in csv.DictReader(rows)]


def get_fractions(run: Result) -> dict[str, float]:
    fractions = {subset: metrics["top1"] for subset, metrics in run["scores"].items()}
    for subset, confidences in run.get("confidences", {}).items():
        fractions[f", {subset} art tagged at {CONFIDENCE_THRESHOLD}"] = statistics.mean(
            confidence >= CONFIDENCE_THRESHOLD for confidence in confidences
        )
    return fractions


def run_trial(name: str, domain_name: str, seed: int, args: argparse.Namespace) -> dict[str, float]:
    saved = args.output / (quote(" ".join([name, *args.also, domain_name, str(seed)]), safe=" =") + ".json")
    if not saved.exists():
        trial, domain = get_trial(name), load_domain(domain_name, args)
        flags = ["--device", args.device, "--threads", args.threads, "--deterministic", "--json"]
        with tempfile.TemporaryDirectory(prefix="impasto-accuracy-") as temporary:
            directory = Path(temporary)
            lines = [trial.recipe, *args.also]
            if not any(line.startswith("method") for line in lines):
                lines.append('method = "self-training"')
            (directory / "recipe.toml").write_text("\n".join(lines))
            data = [
                "--photos",
                args.pacs / "photo",
                "--art",
                link_images(trial.art(domain), directory / "art", trial.is_flattened),
            ]
            recipe = ["--config", directory / "recipe.toml", "--seed", seed]
            training = run_measured(args.program, "adapt", *data, *recipe, "-o", directory / "run", *flags)
            metrics = {
                subset: run_measured(
                    args.program,
                    "eval",
                    directory / "run",
                    link_images(select(domain), directory / f"on{subset}"),
                    *flags,
                )
                for subset, select in trial.evaluated.items()
            }
            confidences = {
                subset: predict_confidences(
                    directory / "run", link_images(select(domain), directory / subset), args.program, flags
                )
                for subset, select in trial.predicted.items()
            }
        saved.write_text(json.dumps({"training": training, "scores": metrics, "confidences": confidences}))
    return get_fractions(json.loads(saved.read_text()))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pacs", type=Path)
    parser.add_argument("trials", nargs="+", help=f"{', '.join(TRIALS)}, or a line of a recipe")
    parser.add_argument("--also", nargs="+", default=[], help="lines for every recipe, such as size=128")
    parser.add_argument("--splits", type=Path, help="for held-out: the directory of DOMAIN_val.txt")
    parser.add_argument("--unrelated", type=Path, help="for unrelated: a directory of art with none of the classes")
    parser.add_argument("--domains", nargs="+", choices=DOMAINS, default=DOMAINS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--jobs", "--at-once", type=int, default=1, help="the number of concurrent runs")
    parser.add_argument("--threads", type=int, default=2, help="per run")
    parser.add_argument("--program", type=Path, default=BENCH_DIRECTORY.parent / "build/bin/impasto")
    parser.add_argument("-o", "--output", type=Path, default=BENCH_DIRECTORY.parent / "build/accuracy")
    args = parser.parse_args()
    for trial_name, option in (("held-out", "splits"), ("unrelated", "unrelated")):
        if not getattr(args, option) and any(name.startswith(trial_name) for name in args.trials):
            parser.error(f"the trial {trial_name} needs --{option}")
    return args


def main() -> None:
    args = parse_arguments()
    args.output.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(args.jobs) as pool:
        runs = {run: pool.submit(run_trial, *run, args) for run in product(args.trials, args.domains, args.seeds)}
    rows: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for (name, domain, _), run in runs.items():
        try:
            for subset, fraction in run.result().items():
                rows[name + subset][domain].append(100 * fraction)
        except subprocess.CalledProcessError as error:
            log(f"{name} on {domain}: {error}")
    print(f"| Trial | {' | '.join(args.domains)} | Mean |\n|---|{'---|' * len(args.domains)}---|")
    for name, row in rows.items():
        cells = [" / ".join(f"{score:.1f}" for score in row[domain]) for domain in args.domains]
        mean = f"{statistics.mean(map(statistics.mean, row.values())):.1f}" if all(cells) else ""
        print(f"| {name} | {' | '.join(cells)} | {mean} |")
    sys.exit(any(run.exception() for run in runs.values()))


if __name__ == "__main__":
    main()
