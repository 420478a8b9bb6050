"""Times `impasto predict` with a ViT detector against the same network in PyTorch, from files to files on the CPU.

Both use every core of the affinity mask. Impasto's time includes its start-up, and PyTorch's does not.
"""

import argparse
import tempfile
from pathlib import Path

from measure import BENCH_DIRECTORY, get_baseline_command, run_measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="a directory of .jpg files")
    parser.add_argument("--model", type=Path, default=BENCH_DIRECTORY.parent / "assets/detector.safetensors")
    parser.add_argument("--program", type=Path, default=BENCH_DIRECTORY.parent / "build/bin/impasto")
    parser.add_argument("--variants", nargs="+", default=["eager", "int8", "compile"])
    args = parser.parse_args()

    image_count = len(list(args.images.rglob("*.jpg")))
    with tempfile.TemporaryDirectory() as directory:
        options = ["-o", Path(directory, "impasto.csv"), "--min-confidence", 0.05, "--device", "cpu", "--json"]
        seconds = run_measured(args.program, "predict", args.model, args.images, *options)["wall_seconds"]
        print(f"Impasto: {image_count / seconds:.2f} images/s")
        for variant in args.variants:
            arguments = [variant, args.model, args.images, Path(directory, f"{variant}.csv")]
            baseline_seconds = run_measured(*get_baseline_command("predict_boxes"), *arguments)["loop_seconds"]
            print(
                f"PyTorch {variant}: {image_count / baseline_seconds:.2f} images/s; "
                f"Impasto is {baseline_seconds / seconds:.2f}x as fast"
            )


if __name__ == "__main__":
    main()
