"""Writes a detector's model file in float16, for assets/: pack_detector.py RUN/model.safetensors OUTPUT."""

import sys

from safetensors import safe_open
from safetensors.numpy import load_file, save_file


def main(source: str, destination: str) -> None:
    metadata = safe_open(source, "np").metadata()
    del metadata["impasto_xxh3"]  # The checksum of the float32 tensors.
    save_file({name: tensor.astype("float16") for name, tensor in load_file(source).items()}, destination, metadata)


if __name__ == "__main__":
    main(*sys.argv[1:])
