"""The commands. Their keyword arguments are the command line's options, and a dict is what `--json` prints."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias, Unpack, cast, overload

from . import _core
from ._arguments import (
    Classes,
    Image,
    Images,
    Paths,
    Pixels,
    StrPath,
    is_path,
    split_images,
    to_classes,
    to_image,
    to_path,
    to_paths,
    to_required_path,
)
from ._job import MetricsCallback, Options, create_job
from ._models import Prediction, load
from .errors import UsageError

Summary: TypeAlias = dict[str, Any]


def adapt(
    *,
    output: StrPath,
    photos: Paths | None = None,
    art: StrPath | None = None,
    classes: Classes | None = None,
    method: str | None = None,
    backbone: StrPath | None = None,
    stylizer: StrPath | None = None,
    epochs: int | None = None,
    size: int | None = None,
    seed: int | None = None,
    config: StrPath | Mapping[str, float | StrPath] | None = None,
    images: StrPath | None = None,
    split: str = "",
    stylized: StrPath | None = None,
    val: StrPath | None = None,
    val_images: StrPath | None = None,
    val_split: str = "",
    allow_unused_annotations: bool = False,
    checkpoint_every: float | None = None,
    resume: bool = False,
    on_metrics: MetricsCallback | None = None,
    **options: Unpack[Options],
) -> Summary:
    """Trains a model for `art`, from labeled `photos` or the names of `classes`, in the new directory `output`.

    `config` is a recipe file, or a mapping of its keys. `on_metrics` receives each record of the run's metrics.jsonl.
    To continue an interrupted run, repeat the call with `resume=True`.
    """
    flags = {"method": method, "backbone": backbone, "stylizer": stylizer, "epochs": epochs, "size": size, "seed": seed}
    keys = {**(config if isinstance(config, Mapping) else {}), **{k: v for k, v in flags.items() if v is not None}}
    with create_job(options, on_metrics) as job:
        summary = _core.adapt(
            job,
            output=to_required_path(output),
            photos=to_paths(photos),
            images=to_path(images),
            split=split,
            classes=to_classes(classes),
            art=to_path(art),
            stylized=to_path(stylized),
            val=to_path(val),
            val_images=to_path(val_images),
            val_split=val_split,
            allow_unused_annotations=allow_unused_annotations,
            config="" if isinstance(config, Mapping) else to_path(config),
            overrides={
                key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in keys.items()
            },
            resume=resume,
            checkpoint_every=checkpoint_every,
        )
    return json.loads(summary)


class PredictOptions(Options, total=False):
    """The options of `impasto predict` that apply without an output file."""

    min_confidence: float | None
    top_k: int | None
    classes: Classes | None
    backbone: StrPath | None


@overload
def predict(model: StrPath, inputs: Images, **options: Unpack[PredictOptions]) -> list[Prediction]: ...
@overload
def predict(
    model: StrPath,
    inputs: Paths,
    *,
    output: StrPath,
    format: Literal["", "xmp", "iiif", "label-studio", "coco"] = ...,
    report: StrPath | None = ...,
    draw: StrPath | None = ...,
    base_url: str = ...,
    images: StrPath | None = ...,
    split: str = ...,
    resume: bool = ...,
    overwrite: bool = ...,
    **options: Unpack[PredictOptions],
) -> Summary: ...
def predict(
    model: StrPath,
    inputs: Any,
    *,
    output: StrPath | None = None,
    min_confidence: float | None = None,
    top_k: int | None = None,
    classes: Classes | None = None,
    backbone: StrPath | None = None,
    **options: Any,
) -> list[Prediction] | Summary:
    """Returns load(model).predict(inputs). With `output`, writes the predictions there, as the command does."""
    defaults = {"format": "", "base_url": "", "split": "", "resume": False, "overwrite": False}
    path_keys = ["report", "draw", "images"]
    if output is None:
        if keys := options.keys() & {*defaults, *path_keys}:
            raise UsageError(f"`{min(keys)}` needs `output`")
        loaded = load(model, backbone=backbone, **options)
        return loaded.predict(inputs, min_confidence=min_confidence, top_k=top_k, classes=classes)
    paths, arrays = split_images(inputs)
    if arrays:
        raise UsageError("`output` needs image files; without it, the predictions for arrays are returned")
    arguments = {key: options.pop(key, default) for key, default in defaults.items()}
    arguments |= {key: to_path(options.pop(key, None)) for key in path_keys}
    with create_job(cast(Options, options)) as job:
        summary = _core.predict(
            job,
            model=to_required_path(model),
            inputs=paths,
            output=to_required_path(output),
            min_confidence=min_confidence,
            top_k=top_k,
            classes=to_classes(classes),
            backbone=to_path(backbone),
            **arguments,
        )
    return json.loads(summary)


def evaluate(
    model: StrPath | None,
    data: StrPath,
    *,
    detections: StrPath | None = None,
    min_confidence: float | None = None,
    top_k: int | None = None,
    classes: Classes | None = None,
    backbone: StrPath | None = None,
    images: StrPath | None = None,
    split: str = "",
    plot: StrPath | None = None,
    report: StrPath | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> Summary:
    """`impasto eval`: scores `model`, or if that is None the COCO results in `detections`, on labeled images."""
    with create_job(options) as job:
        summary = _core.evaluate(
            job,
            model=to_path(model),
            detections=to_path(detections),
            data=to_required_path(data),
            images=to_path(images),
            split=split,
            classes=to_classes(classes),
            plot=to_path(plot),
            report=to_path(report),
            overwrite=overwrite,
            min_confidence=min_confidence,
            top_k=top_k,
            backbone=to_path(backbone),
        )
    return json.loads(summary)


def index(inputs: Paths, *, output: StrPath, backbone: StrPath | None = None, **options: Unpack[Options]) -> Summary:
    """Creates, updates or resumes the index `output` of images, directories and IIIF manifests."""
    with create_job(options) as job:
        return json.loads(_core.index(job, to_paths(inputs), to_required_path(output), to_path(backbone)))


class SearchResult(NamedTuple):
    file: str
    score: float
    """The cosine similarity to the query."""


def search(
    index: StrPath,
    *,
    text: str | None = None,
    image: Image | None = None,
    k: int = 20,
    report: StrPath | None = None,
    backbone: StrPath | None = None,
    **options: Unpack[Options],
) -> list[SearchResult]:
    """Returns the `k` indexed images that best match either `text` or `image`, best first."""
    if (text is None) == (image is None):
        raise UsageError("search needs exactly one of `text` and `image`")
    query = None if image is None else to_image(image)
    with create_job(options) as job:
        results = _core.search(job, to_required_path(index), text or "", query, k, to_path(report), to_path(backbone))
    return [SearchResult(*result) for result in results]


class StylizeOptions(Options, total=False):
    """The options of `impasto stylize` that also apply to one image."""

    stylizer: StrPath | None
    alpha: float
    content_size: int
    style_size: int
    crop: int


@overload
def stylize(content: Image, styles: Image | None = None, **options: Unpack[StylizeOptions]) -> Pixels: ...
@overload
def stylize(
    content: StrPath,
    styles: StrPath | None = None,
    *,
    output: StrPath,
    num_styles: int = ...,
    seed: int = ...,
    resume: bool = ...,
    images: StrPath | None = ...,
    split: str = ...,
    classes: Classes | None = ...,
    **options: Unpack[StylizeOptions],
) -> Summary: ...
def stylize(content: Any, styles: Any = None, *, output: StrPath | None = None, **options: Any) -> Pixels | Summary:
    """Returns one image in the style of another, as an array. With `output`, writes a whole dataset to that directory.

    `styles` is not needed if `stylizer` is a Johnson net.
    """
    parameters = _core.StylizeJob()
    dataset_keys = [] if output is None else ["num_styles", "seed", "resume"]
    for key in ["stylizer", "alpha", "content_size", "style_size", "crop", *dataset_keys]:
        if (value := options.pop(key, None)) is not None:
            try:
                setattr(parameters, key, value)
            except TypeError:
                raise UsageError(f"{key} has the wrong type or is out of range: {value!r}") from None
    if output is None:
        if any(is_path(image) and os.path.isdir(image) for image in (content, styles)):
            raise UsageError("stylizing a directory needs `output`; without it, expected one image and one style")
        with create_job(cast(Options, options)) as job:
            return _core.stylize_image(job, parameters, to_image(content), None if styles is None else to_image(styles))
    parameters.output = Path(to_required_path(output))
    images, split, classes = options.pop("images", None), options.pop("split", ""), options.pop("classes", None)
    with create_job(cast(Options, options)) as job:
        summary = _core.stylize(
            job, parameters, to_required_path(content), to_path(styles), to_path(images), split, to_classes(classes)
        )
    return json.loads(summary)
