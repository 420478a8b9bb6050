"""The package beside PyTorch, if `./run oracle` has installed it. The CUDA cases also need a GPU."""

import pytest
from conftest import run_python
from impasto import ops

torch = pytest.importorskip("torch")
torchvision = pytest.importorskip("torchvision")
F = torch.nn.functional

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


def with_nchw(function):
    return lambda x, *arguments: function(x.permute(0, 3, 1, 2), *arguments).permute(0, 2, 3, 1)


def attention(qkv):
    q, k, v = qkv.unflatten(-1, (3, 2, -1)).permute(2, 0, 3, 1, 4)
    return F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)


def make_boxes(device):
    return torch.tensor([[[1.5, 2, 30, 21], [8, 3, 19, 40]]] * 2, device=device)


MAP = (2, 12, 12, 32)
CASES = {
    "attention": (lambda x: ops.attention(x, head_count=2), attention, [(2, 37, 3 * 64)]),
    "layer_norm": (ops.layer_norm, lambda x, w, b: F.layer_norm(x, (40,), w, b), [(5, 40), (40,), (40,)]),
    "instance_norm": (
        ops.instance_norm,
        with_nchw(lambda x, w, b: F.instance_norm(x, weight=w, bias=b)),
        [MAP, (32,), (32,)],
    ),
    "gram": (ops.gram, lambda x: x.flatten(1, 2).mT @ x.flatten(1, 2) / x[0].numel(), [MAP]),
    "gelu": (ops.gelu, F.gelu, [MAP]),
    "conv2d": (
        lambda x, w: ops.conv2d(x, w, padding=1),
        with_nchw(lambda x, w: F.conv2d(x, w.permute(0, 3, 1, 2), padding=1)),
        [MAP, (32, 3, 3, 32)],
    ),
    "roi_align": (
        lambda x: ops.roi_align(x, make_boxes("cuda" if x.__dlpack_device__()[0] == 2 else "cpu"), stride=4),
        with_nchw(lambda x: torchvision.ops.roi_align(x, list(make_boxes(x.device).double()), 7, 1 / 4, 2)),
        [MAP],
    ),
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 1e-2)])
@pytest.mark.parametrize("name", CASES)
def test_value_and_gradients(name, dtype, tolerance, device):
    op, reference, shapes = CASES[name]
    torch.manual_seed(0)
    inputs = [torch.randn(shape, device=device) for shape in shapes]
    inputs[0] = inputs[0].to(dtype).requires_grad_()
    exact_inputs = [x.detach().double().requires_grad_() for x in inputs]
    y, backward = ops.vjp(op, *inputs)
    dy = torch.randn_like(torch.from_dlpack(y))
    expected_y = reference(*exact_inputs)
    expected = [expected_y.detach(), *torch.autograd.grad(expected_y, exact_inputs, dy.double())]
    for actual, exact in zip([y, *backward(dy)], expected, strict=True):
        assert (torch.from_dlpack(actual) - exact).norm() < tolerance * exact.norm()


@pytest.mark.parametrize("device", DEVICES)
def test_nms(device):
    torch.manual_seed(0)
    corners, scores = 100 * torch.rand(300, 2, device=device), torch.rand(300, device=device)
    boxes = torch.cat([corners, corners + 30], 1)
    values, indices = map(torch.from_dlpack, ops.nms(boxes[None], scores[None], 0.4))
    assert indices[values > -torch.inf].tolist() == torchvision.ops.nms(boxes, scores, 0.4).tolist()


@needs_gpu
def test_op_is_ordered_on_the_current_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(1 << 26, device="cuda")
        torch.cuda._sleep(100_000_000)
        x.fill_(10)  # Still queued when the op is launched.
        y = ops.gelu(x)
        x.zero_()
        assert torch.from_dlpack(y).min().item() == 10


@pytest.mark.parametrize("modules", ["torch, impasto", "impasto, torch"])
def test_import_order(modules, workspace):
    source = f"""
import {modules}
torch.set_num_threads(2)
x = torch.randn(64, 64)
impasto.adapt(photos="photos", art="art", output="run", verbose=False, threads=3)
assert len(impasto.predict("run", "art")) == 8 and torch.get_num_threads() == 2
torch.testing.assert_close(torch.from_dlpack(impasto.ops.softmax(x @ x)), (x @ x).softmax(-1))
"""
    run_python(source)
