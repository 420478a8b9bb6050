"""Converts the forms that an argument may take to the one that `_core` accepts."""

import os
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .errors import UsageError

StrPath: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = StrPath | Iterable[StrPath]
Pixels: TypeAlias = NDArray[np.uint8]
Image: TypeAlias = StrPath | Pixels
Images: TypeAlias = Paths | Pixels | Iterable[Pixels]
Classes: TypeAlias = StrPath | Iterable[str]


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def to_required_path(path: StrPath) -> str:
    if not (text := os.fspath(path)):
        raise UsageError("a path must not be empty")
    return text


def to_path(path: StrPath | None) -> str:
    """Returns "" for None, which `_core` reads as an option that was not given."""
    return "" if path is None else to_required_path(path)


def to_paths(paths: Paths | None) -> list[str]:
    if paths is None:
        return []
    return [to_required_path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def to_classes(classes: Classes | None) -> list[str]:
    """Splits a str at commas, as the command line does."""
    return classes.split(",") if isinstance(classes, str) else to_paths(classes)


def to_pixels(image: Pixels) -> Pixels:
    if not isinstance(image, np.ndarray):
        raise TypeError(f"expected an image as a path or a NumPy array, got {type(image).__name__}")
    if image.dtype != np.uint8:
        raise UsageError(f"expected an image of dtype uint8, with values from 0 to 255, got {image.dtype}")
    if image.ndim != 3 or image.shape[2] != 3 or image.size == 0:
        raise UsageError(f"expected a non-empty RGB image of shape (height, width, 3), got {image.shape}")
    return np.ascontiguousarray(image)


def to_image(image: Image) -> str | Pixels:
    return to_required_path(image) if isinstance(image, str | os.PathLike) else to_pixels(image)


def to_list(images: Images) -> list[Any]:
    if isinstance(images, np.ndarray):
        is_sequence = images.ndim == 4 or images.dtype.kind in "OU"  # A batch, or a column of paths.
        return list(images) if is_sequence else [images]
    return list(images) if isinstance(images, Iterable) and not is_path(images) else [images]


def split_images(images: Images) -> tuple[list[str], list[Pixels]]:
    """Returns the paths and the arrays. One of the lists is empty."""
    converted = [to_image(image) for image in to_list(images)]
    paths = [image for image in converted if isinstance(image, str)]
    arrays = [image for image in converted if isinstance(image, np.ndarray)]
    if paths and arrays:
        raise TypeError("expected images as either paths or arrays, got both")
    return paths, arrays
