"""Models that are loaded once, and return their results instead of writing them."""

from collections.abc import Iterable
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arguments import Classes, Images, StrPath, split_images, to_classes, to_path, to_required_path
from ._job import Options, create_job


class Label(NamedTuple):
    """A tag or a detected object."""

    name: str
    confidence: float
    box: tuple[float, float, float, float] | None
    """For a detector: left, top, right and bottom, in pixels."""
    identifier: str | None


class Prediction(NamedTuple):
    file: str | None
    """The image's path or URL. None for an array."""
    labels: list[Label]
    """Best first. Empty if the model finds none of its classes."""


class Model:
    """A classifier or a detector, from load()."""

    def __init__(self, model: _core.Model, options: Options) -> None:
        self._model, self._options = model, options
        self._classes = model.get_classes()

    @property
    def classes(self) -> list[str]:
        return [name for name, _ in self._classes]

    def predict(
        self,
        inputs: Images,
        *,
        min_confidence: float | None = None,
        top_k: int | None = None,
        classes: Classes | None = None,
    ) -> list[Prediction]:
        """Returns what `impasto predict` writes to a CSV file, with one element for each readable image."""
        paths, arrays = split_images(inputs)
        with create_job(self._options) as job:
            files, results = self._model.predict(job, paths, arrays, min_confidence, top_k, to_classes(classes))
        return [
            Prediction(file, [self._make_label(*label) for label in labels])
            for file, labels in zip_longest(files, results)
        ]

    def _make_label(self, index: int, confidence: float, box: tuple[float, float, float, float] | None) -> Label:
        name, identifier = self._classes[index]
        return Label(name, confidence, box, identifier or None)


def load(model: StrPath, *, backbone: StrPath | None = None, **options: Unpack[Options]) -> Model:
    """Loads a run directory, a model file or "built-in". `backbone` locates a frozen transformer that has moved."""
    with create_job(options) as job:
        return Model(_core.Model(job, to_required_path(model), to_path(backbone)), options)


class Embeddings(NamedTuple):
    vectors: NDArray[np.float32]
    """(images, width), not normalized."""
    files: list[str]
    """The path or URL of each row's image. Empty for arrays."""


class Embedder:
    """A frozen transformer. `backbone` is "siglip", "dinov2", a Hugging Face name or a model directory."""

    def __init__(self, backbone: StrPath = "siglip", **options: Unpack[Options]) -> None:
        self._backbone, self._options = backbone, options
        with create_job(options) as job:
            self._image_embedder = _core.ImageEmbedder.open(job, backbone)

    def embed(self, images: Images) -> Embeddings:
        """Embeds files, directories or arrays. Files go through the commands' embedding cache."""
        paths, arrays = split_images(images)
        with create_job(self._options) as job:
            if arrays:
                return Embeddings(self._image_embedder.embed_arrays(job, arrays), [])
            return Embeddings(*self._image_embedder.embed_files(job, paths))

    def embed_texts(self, texts: str | Iterable[str]) -> NDArray[np.float32]:
        """Returns (texts, width), not normalized. Only SigLIP has a text tower."""
        with create_job(self._options) as job:
            return self._text_embedder.embed(job, [texts] if isinstance(texts, str) else list(texts))

    @cached_property
    def _text_embedder(self) -> _core.TextEmbedder:
        with create_job(self._options) as job:
            return _core.TextEmbedder.open(job, self._backbone)


def embed(images: Images, backbone: StrPath = "siglip", **options: Unpack[Options]) -> Embeddings:
    """Embedder(backbone).embed(images). To load the weights only once for several calls, keep an Embedder."""
    return Embedder(backbone, **options).embed(images)
