"""Impasto's hand-written kernels, on the CPU or CUDA tensors of any library that supports DLPack.

Images and feature maps are (batch, height, width, channels). Activations are float32 or bfloat16, and all other inputs
float32. An input that is contiguous and aligned to 16 bytes is not copied.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from . import _core
from ._core import Tensor
from .errors import UsageError

__all__ = [
    "Tensor",
    "adain",
    "attention",
    "batch_norm",
    "conv2d",
    "gelu",
    "gram",
    "instance_norm",
    "layer_norm",
    "log_softmax",
    "max_pool",
    "nms",
    "roi_align",
    "softmax",
    "style_statistics",
    "top_k",
    "vjp",
]

_Result = TypeVar("_Result")


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> tuple[int, int]: ...


def _import_tensor(x: object) -> Tensor:
    if isinstance(x, Tensor):
        return x
    if not hasattr(x, "__dlpack__"):
        raise TypeError(f"expected a tensor that supports DLPack, got {type(x).__name__}")
    try:
        return _core.import_tensor(x)
    except (TypeError, UsageError) as error:
        reason = error if isinstance(error, UsageError) else "expected a dense tensor that DLPack can describe"
        raise UsageError(
            f"{reason}: the tensor is {getattr(x, 'dtype', '')} {tuple(getattr(x, 'shape', ()))}"
        ) from None


def _find_stream(inputs: Sequence[object]) -> int | None:
    """Returns the CUDA stream that the inputs are used on, or None if it is unknown: DLPack does not tell."""
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_initialized():
        return None
    foreign = [x for x in inputs if x is not None and not isinstance(x, Tensor)]
    if not all(isinstance(x, torch.Tensor) and x.is_cuda for x in foreign):
        return None
    return int(torch.cuda.current_stream(_core.get_gpu_index()).cuda_stream)


def _run(op: Callable[..., _Result], inputs: Sequence[SupportsDLPack | None], *parameters: object) -> _Result:
    """Calls `op` with the first of `inputs`, the others or None for each, and `parameters`."""
    tensors = [None if x is None and index > 0 else _import_tensor(x) for index, x in enumerate(inputs)]
    return op(_find_stream(inputs), *tensors, *parameters)


def vjp(
    function: Callable[..., Tensor], *inputs: SupportsDLPack
) -> tuple[Tensor, Callable[[SupportsDLPack], list[Tensor]]]:
    """Returns y = function(*inputs), and a function from the gradient of y to those of `inputs`, which runs once.

    `function` is any of these ops, or a composition of them.
    """
    tracked = [_run(_core.track_input, [x]) for x in inputs]
    y = function(*(x.tensor for x in tracked))

    def run_backward(gradient: SupportsDLPack) -> list[Tensor]:
        dy = _import_tensor(gradient)
        return _core.backward(_find_stream([*inputs, gradient]), y, dy, tracked)

    return y, run_backward


def attention(q: SupportsDLPack, kv: SupportsDLPack | None = None, *, head_count: int) -> Tensor:
    """Fused multi-head attention without a mask. Returns (batch, queries, channels).

    `q` is (batch, queries, channels) and `kv` (batch, keys, 2 * channels). Without `kv`, `q` is q, k and v concatenated
    along the last axis. The head size is a multiple of 8, up to 128.
    """
    return _run(_core.attention, [q, kv], head_count)


def layer_norm(
    x: SupportsDLPack, weight: SupportsDLPack | None = None, bias: SupportsDLPack | None = None, *, eps: float = 1e-5
) -> Tensor:
    """Normalizes the last axis."""
    return _run(_core.layer_norm, [x, weight, bias], eps)


def instance_norm(x: SupportsDLPack, weight: SupportsDLPack, bias: SupportsDLPack, *, eps: float = 1e-5) -> Tensor:
    """Normalizes each channel of each image."""
    return _run(_core.normalize, [x, weight, bias], eps, True)


def batch_norm(x: SupportsDLPack, weight: SupportsDLPack, bias: SupportsDLPack, *, eps: float = 1e-5) -> Tensor:
    """Normalizes each channel by the batch's statistics, as in training."""
    return _run(_core.normalize, [x, weight, bias], eps, False)


def style_statistics(x: SupportsDLPack) -> Tensor:
    """Returns float32 (batch, 2, channels): each channel's mean, and the root of its unbiased variance plus 1e-5."""
    return _run(_core.style_statistics, [x])


def adain(content: SupportsDLPack, statistics: SupportsDLPack) -> Tensor:
    """Adaptive instance norm: gives `content` the `statistics` that style_statistics() returned for a style."""
    return _run(_core.adain, [content, statistics])


def gram(x: SupportsDLPack) -> Tensor:
    """Returns float32 (batch, channels, channels): each image's Gram matrix, divided by channels * pixels."""
    return _run(_core.gram, [x])


def softmax(x: SupportsDLPack, axis: int = -1) -> Tensor:
    return _run(_core.softmax, [x], axis)


def log_softmax(x: SupportsDLPack, axis: int = -1) -> Tensor:
    return _run(_core.log_softmax, [x], axis)


def gelu(x: SupportsDLPack, *, tanh: bool = False) -> Tensor:
    """The exact GELU, or its tanh approximation."""
    return _run(_core.gelu, [x], tanh)


def conv2d(
    x: SupportsDLPack, weight: SupportsDLPack, bias: SupportsDLPack | None = None, *, stride: int = 1, padding: int = 0
) -> Tensor:
    """`weight` is (out_channels, height, width, in_channels).

    In bfloat16, the shapes that they support run on the Winograd and patch kernels. The rest runs on oneDNN or cuDNN.
    """
    return _run(_core.conv, [x, weight, bias], stride, padding)


def max_pool(x: SupportsDLPack, size: int = 2, *, padding: int = 0) -> Tensor:
    """`size` is 1 to 3, and the stride is 2."""
    return _run(_core.max_pool, [x], size, padding)


def roi_align(
    features: SupportsDLPack | Sequence[SupportsDLPack],
    boxes: SupportsDLPack,
    *,
    stride: int,
    output_size: int = 7,
    sampling_ratio: int = 2,
    aligned: bool = False,
) -> Tensor:
    """Returns (batch * count, output_size, output_size, channels), with zeros for a box that has no area.

    `boxes` is (batch, count, 4): left, top, right and bottom, in image pixels. `features` is a map with that `stride`,
    or a pyramid whose first level has it, in which a box's size selects its level.
    """
    levels = features if isinstance(features, Sequence) else [features]
    tensors, box_tensor = [_import_tensor(level) for level in levels], _import_tensor(boxes)
    stream = _find_stream([*levels, boxes])
    return _core.roi_align(stream, tensors, box_tensor, output_size, sampling_ratio, stride, aligned)


def top_k(scores: SupportsDLPack, k: int) -> tuple[Tensor, Tensor]:
    """Returns the `k` highest of each row of (rows, length), in descending order, and their int32 indices.

    `k` is at most 4096. NaN and -inf are left out, and the results are padded with -inf and -1.
    """
    return _run(_core.top_k, [scores], k)


def nms(boxes: SupportsDLPack, scores: SupportsDLPack, iou_threshold: float) -> tuple[Tensor, Tensor]:
    """Non-maximum suppression in each list of `boxes`, which is (lists, count, 4) with a count of at most 4096.

    Returns top_k(scores, count), in which the score of each suppressed box is -inf.
    """
    return _run(_core.nms, [boxes, scores], iou_threshold)
