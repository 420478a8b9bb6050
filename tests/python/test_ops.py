"""impasto.ops on NumPy arrays, against float64 references and finite differences."""

import gc
import weakref
from functools import partial

import impasto
import numpy as np
import pytest
from impasto import ops


def standardize(x, axes, ddof=0):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True, ddof=ddof) + 1e-5)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def attention(q, kv):
    q, k, v = (x.reshape(*x.shape[:2], 2, 8) for x in [q, *np.split(kv, 2, -1)])
    return np.einsum("bhqk,bkhc->bqhc", softmax(np.einsum("bqhc,bkhc->bhqk", q, k) / 8**0.5), v).reshape(len(q), -1, 16)


def conv2d(x, weight, bias):
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), (3, 3), (1, 2))
    return np.einsum("nyxcij,oijc->nyxo", windows[:, ::2, ::2], weight) + bias


MAP = (2, 4, 6, 5)
CASES = {
    "attention": (partial(ops.attention, head_count=2), attention, [(2, 3, 16), (2, 5, 32)]),
    "self_attention": (
        partial(ops.attention, head_count=2),
        lambda x: attention(x[..., :16], x[..., 16:]),
        [(2, 3, 48)],
    ),
    "layer_norm": (ops.layer_norm, lambda x, w, b: standardize(x, -1) * w + b, [(3, 7), (7,), (7,)]),
    "instance_norm": (ops.instance_norm, lambda x, w, b: standardize(x, (1, 2)) * w + b, [MAP, (5,), (5,)]),
    "batch_norm": (ops.batch_norm, lambda x, w, b: standardize(x, (0, 1, 2)) * w + b, [MAP, (5,), (5,)]),
    "adain": (
        lambda x, style: ops.adain(x, ops.style_statistics(style)),
        lambda x, style: (
            standardize(x, (1, 2), 1) * np.sqrt(style.var((1, 2), ddof=1, keepdims=True) + 1e-5)
            + style.mean((1, 2), keepdims=True)
        ),
        [MAP, (2, 3, 3, 5)],
    ),
    "gram": (ops.gram, lambda x: np.einsum("nyxi,nyxj->nij", x, x) / x[0].size, [MAP]),
    "softmax": (partial(ops.softmax, axis=0), lambda x: softmax(x.T).T, [(3, 9)]),
    "log_softmax": (ops.log_softmax, lambda x: np.log(softmax(x)), [(3, 9)]),
    "gelu": (
        partial(ops.gelu, tanh=True),
        lambda x: x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
        [(9,)],
    ),
    "conv2d": (partial(ops.conv2d, stride=2, padding=1), conv2d, [MAP, (4, 3, 3, 5), (4,)]),
    "max_pool": (ops.max_pool, lambda x: x.reshape(2, 2, 2, 3, 2, 5).max((2, 4)), [MAP]),
    # Each bin's one sample is the center of a pixel.
    "roi_align": (
        lambda x: ops.roi_align(
            x, np.float32([[[2, 4, 6, 8]]] * 2), stride=2, output_size=2, sampling_ratio=1, aligned=True
        ),
        lambda x: x[:, 2:4, 1:3],
        [MAP],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_value_and_gradients(name):
    op, reference, shapes = CASES[name]
    rng = np.random.default_rng(0)
    inputs = [rng.standard_normal(shape, np.float32) for shape in shapes]
    exact_inputs = [x.astype(np.float64) for x in inputs]
    expected = reference(*exact_inputs)
    np.testing.assert_allclose(np.from_dlpack(op(*inputs)), expected, atol=2e-5, rtol=1e-5)

    y, backward = ops.vjp(op, *inputs)
    dy = rng.standard_normal(y.shape, np.float32)
    for index, gradient in enumerate(backward(dy)):
        step = 1e-6 * rng.standard_normal(shapes[index])
        moved = [x + step if position == index else x for position, x in enumerate(exact_inputs)]
        change = np.sum((reference(*moved) - expected) * dy)
        assert np.sum(np.from_dlpack(gradient) * step) == pytest.approx(change, rel=1e-3)


def test_top_k_and_nms():
    scores = np.float32([[0.5, 0.9, np.nan, 0.7]])
    values, indices = map(np.from_dlpack, ops.top_k(scores, 2))
    assert (values.tolist(), indices.tolist()) == ([[scores[0, 1], scores[0, 3]]], [[1, 3]])
    boxes = np.float32([[[20, 20, 30, 30], [0, 0, 10, 10], [0, 0, 9, 9], [1, 0, 11, 10]]])
    values, indices = map(np.from_dlpack, ops.nms(boxes, scores, 0.5))
    assert indices[values > -np.inf].tolist() == [1, 0]


def test_any_layout_gives_the_same_result():
    x = np.random.default_rng(0).standard_normal((8, 8), np.float32)
    misaligned, read_only = np.empty(65, np.float32)[1:].reshape(8, 8), x.copy()
    misaligned[:] = x
    read_only.flags.writeable = False
    for view in [np.asfortranarray(x), x[::-1].copy()[::-1], np.repeat(x, 2, 1)[:, ::2], misaligned, read_only]:
        np.testing.assert_array_equal(np.from_dlpack(ops.softmax(view)), np.from_dlpack(ops.softmax(x)))


def test_memory_is_shared_and_released():
    x = np.ones((2, 8), np.float32)
    reference = weakref.ref(x)
    y, backward = ops.vjp(lambda tensor: tensor, x)
    result = np.from_dlpack(y)
    assert np.shares_memory(result, x) and (y.shape, y.dtype) == ((2, 8), "float32")
    del x, y, backward
    gc.collect()
    assert reference() is not None
    del result
    gc.collect()
    assert reference() is None


X = np.ones((1, 4, 4, 8), np.float32)


def run_backward_twice():
    _, backward = ops.vjp(ops.gelu, X)
    backward(X)
    backward(X)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ops.gram(X.astype(np.float64)), impasto.UsageError, "float32, bfloat16 or int32.*float64"),
        (lambda: ops.gram(X.astype(">f4")), impasto.UsageError, ">f4"),
        (lambda: ops.gram(X[:0]), impasto.UsageError, "got 0 on axis 0"),
        (lambda: ops.gelu(np.array(1, np.float32)), impasto.UsageError, "rank"),
        (lambda: ops.gram([1.0]), TypeError, "DLPack, got list"),
        (lambda: ops.gram(X[0]), impasto.Error, r"gram: .*\[4, 4, 8\]"),
        (lambda: ops.gelu(X.astype(np.int32)), impasto.Error, "int32"),
        (lambda: ops.attention(X[0], head_count=0), impasto.Error, "attention"),
        (lambda: ops.layer_norm(X, X), impasto.Error, "weight"),
        (lambda: ops.instance_norm(X, X[0, 0, 0, :4], X[0, 0, 0]), impasto.Error, "scale"),
        (lambda: ops.conv2d(X, X, stride=0), impasto.Error, "stride"),
        (lambda: ops.max_pool(X, 7), impasto.Error, "max_pool"),
        (lambda: ops.roi_align(X, X[0, :1, :, :4], stride=0), impasto.UsageError, "stride"),
        (lambda: ops.nms(X[0], X[0, 0], 0.5), impasto.UsageError, "nms"),
        (lambda: ops.vjp(ops.gelu, X)[1](X[0]), impasto.Error, "same shape"),
        (run_backward_twice, impasto.Error, "already run"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
