"""Impasto teaches vision models to see art. The manual is docs/python.md."""

from . import _core, ops
from ._commands import SearchResult, adapt, evaluate, index, predict, search, stylize
from ._job import Options
from ._models import Embedder, Embeddings, Label, Model, Prediction, embed, load
from .errors import Error, OutOfMemoryError, SkippedFilesWarning, UnreadableFileError, UsageError

__version__: str = _core.version
__all__ = [
    "Embedder",
    "Embeddings",
    "Error",
    "Label",
    "Model",
    "Options",
    "OutOfMemoryError",
    "Prediction",
    "SearchResult",
    "SkippedFilesWarning",
    "UnreadableFileError",
    "UsageError",
    "adapt",
    "embed",
    "evaluate",
    "index",
    "load",
    "ops",
    "predict",
    "search",
    "stylize",
]
