"""Impasto's ViT detector in PyTorch, with the same state dict keys, from torchvision's and transformers' parts."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional
from torchvision import ops
from torchvision.models.detection._utils import BalancedPositiveNegativeSampler, BoxCoder
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.rpn import RegionProposalNetwork, RPNHead

from baselines.config import Config, Step
from baselines.detector import GROUND_TRUTH_BOXES

MIN_IOU, FULL_SCORE_IOU, ROI_SCALE, GIOU_WEIGHT = 0.35, 0.8, 1.25, 5
ROI_CODER = BoxCoder((10, 10, 5, 5))
SMALL_DINOV2 = {"hidden_size": 384, "num_attention_heads": 6, "image_size": 518}

Target = dict[str, Tensor]
# Maps each image's candidate boxes and its target to the RoIs that a pass of the RoI head trains on.
RoiSampler = Callable[[list[Tensor], list[Target]], list[Tensor]]


class Detections(NamedTuple):
    boxes: Tensor
    scores: Tensor
    labels: Tensor


def encode_tokens(backbone: nn.Module, images: Tensor) -> Tensor:
    """Returns the NCHW map of the normalized patch tokens after three blocks of a Dinov2Model."""
    states = backbone(images, output_hidden_states=True).hidden_states
    depth, patch_size = len(states) - 1, backbone.config.patch_size
    chosen = [states[max(depth * twelfths // 12, 1)][:, 1:] for twelfths in (7, 10, 12)]
    tokens = torch.cat([functional.layer_norm(state, state.shape[-1:]) for state in chosen], -1).clamp(-8, 8)
    return tokens.unflatten(1, (images.shape[2] // patch_size, -1)).permute(0, 3, 1, 2)


class ChannelNorm(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = ChannelNorm(width)
        self.conv1, self.conv2 = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.conv2(self.conv1(self.norm(x)).relu())


class TokenPyramid(nn.Module):
    def __init__(self, in_channels: int, width: int) -> None:
        super().__init__()
        self.projection, self.roi_projection = nn.Conv2d(in_channels, width, 1), nn.Conv2d(width, width // 2, 1)
        self.blocks = nn.ModuleList(Block(width) for _ in range(5))
        self.level_norms = nn.ModuleList(ChannelNorm(width) for _ in range(4))

    def forward(self, tokens: Tensor) -> tuple[list[Tensor], Tensor]:
        fine = self.blocks[0](self.projection(tokens))
        medium = self.blocks[1](functional.max_pool2d(fine, 2))
        coarse = self.blocks[2](functional.max_pool2d(medium, 2))
        merged_medium = self.blocks[3](medium + functional.interpolate(coarse, scale_factor=2))
        merged_fine = self.blocks[4](fine + functional.interpolate(merged_medium, scale_factor=2))
        maps = (fine, merged_fine, merged_medium, coarse)
        levels = [norm(level) for norm, level in zip(self.level_norms, maps, strict=True)]
        return levels, self.roi_projection(levels[1])


def match_rois(rois: Tensor, target: Target) -> tuple[Tensor, Tensor, Tensor]:
    """Returns each RoI's highest IoU, its label or 0 for the background, and the box with that IoU."""
    if len(target["boxes"]) == 0:
        return rois.new_zeros(len(rois)), target["labels"].new_zeros(len(rois)), rois
    ious, indices = ops.box_iou(rois, target["boxes"]).max(1)
    return ious, target["labels"][indices] * (ious >= MIN_IOU), target["boxes"][indices]


def make_roi_sampler(count: int, positive_fraction: float) -> RoiSampler:
    sampler = BalancedPositiveNegativeSampler(count, positive_fraction)

    def sample(candidates: list[Tensor], targets: list[Target]) -> list[Tensor]:
        labels = [match_rois(boxes, target)[1] for boxes, target in zip(candidates, targets, strict=True)]
        masks = zip(candidates, *sampler(labels), strict=True)
        return [boxes[(positives | negatives).bool()] for boxes, positives, negatives in masks]

    return sample


class VitDetector(nn.Module):
    """The heads. `tokens` is the result of encode_tokens(), and `sizes` has each image's unpadded height and width."""

    def __init__(
        self, channels: int, patch_size: int, class_count: int, width: int = 128, head_width: int = 256
    ) -> None:
        super().__init__()
        self.patch_size = patch_size
        self.pyramid = TokenPyramid(channels, width)
        anchor_sizes = tuple((patch_size * 5 // 2 << level,) for level in range(4))
        counts = {"training": 100, "testing": 100}
        anchors = AnchorGenerator(anchor_sizes, ((0.5, 1.0, 2.0),) * 4)
        self.rpn = RegionProposalNetwork(anchors, RPNHead(width, 3), 0.5, 0.35, 128, 0.5, counts, counts, 0.7)
        predictor = {"cls_score": nn.Linear(head_width, class_count + 1), "bbox_pred": nn.Linear(head_width, 4)}
        self.roi_heads = nn.ModuleDict(
            {"box_head": TwoMLPHead(49 * (width // 2), head_width), "box_predictor": nn.ModuleDict(predictor)}
        )
        self.token_classifier = nn.Linear(channels, class_count + 1)
        self.roi_samplers = [make_roi_sampler(48, 0.5), make_roi_sampler(48, 1)]

    def propose(
        self, tokens: Tensor, sizes: list[tuple[int, int]], targets: list[Target] | None = None
    ) -> tuple[Tensor, list[Tensor], dict[str, Tensor]]:
        levels, roi_map = self.pyramid(tokens)
        images = tokens.new_empty(len(tokens), 0, *(size * self.patch_size for size in tokens.shape[2:]))
        return roi_map, *self.rpn(ImageList(images, sizes), dict(enumerate(levels)), targets)

    def run_roi_head(self, tokens: Tensor, roi_map: Tensor, rois: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Returns the logits and the unclipped regressed boxes of all images' RoIs."""
        margins = [(boxes[:, 2:] - boxes[:, :2]) * (ROI_SCALE - 1) / 2 for boxes in rois]
        scaled = [boxes + torch.cat([-margin, margin], 1) for boxes, margin in zip(rois, margins, strict=True)]
        dtype = torch.promote_types(tokens.dtype, torch.float32)
        crops = ops.roi_align(roi_map.to(dtype), scaled, 7, 1 / self.patch_size, 2, aligned=True)
        mean_tokens = ops.roi_align(tokens.to(dtype), rois, 1, 1 / self.patch_size, 4, aligned=True).flatten(1)
        hidden, predictor = self.roi_heads["box_head"](crops), self.roi_heads["box_predictor"]
        logits = predictor["cls_score"](hidden) + self.token_classifier(mean_tokens)
        return logits.to(dtype), ROI_CODER.decode_single(predictor["bbox_pred"](hidden).to(dtype), torch.cat(rois))

    def compute_losses(self, tokens: Tensor, sizes: list[tuple[int, int]], targets: list[Target]) -> dict[str, Tensor]:
        roi_map, proposals, losses = self.propose(tokens, sizes, targets)
        candidates = [torch.cat([boxes, target["boxes"]]) for boxes, target in zip(proposals, targets, strict=True)]
        class_losses, box_losses = [], []
        for sample in self.roi_samplers:
            rois = sample(candidates, targets)
            logits, boxes = self.run_roi_head(tokens, roi_map, rois)
            ious, labels, matched = map(torch.cat, zip(*map(match_rois, rois, targets), strict=True))
            quality = ((ious - MIN_IOU) / (FULL_SCORE_IOU - MIN_IOU)).clamp(0, 1)[:, None]
            one_hot = functional.one_hot(torch.stack([labels, torch.zeros_like(labels)]), logits.shape[1])
            class_losses.append(functional.cross_entropy(logits, quality * one_hot[0] + (1 - quality) * one_hot[1]))
            giou = ops.generalized_box_iou_loss(boxes[labels > 0], matched[labels > 0], "sum")
            box_losses.append(GIOU_WEIGHT * giou / len(labels))
            candidates = list(map(remove_empty_boxes, clip_by_image(boxes.detach(), rois, sizes)))
        return losses | {
            "loss_classifier": torch.stack(class_losses).sum(),
            "loss_box_reg": torch.stack(box_losses).sum(),
        }

    def detect(self, tokens: Tensor, sizes: list[tuple[int, int]], score_threshold: float = 0.05) -> list[Detections]:
        roi_map, rois, _ = self.propose(tokens, sizes)
        rois = list(map(remove_empty_boxes, clip_by_image(self.run_roi_head(tokens, roi_map, rois)[1], rois, sizes)))
        logits, refined = self.run_roi_head(tokens, roi_map, rois)
        logits_by_image = logits.split([len(image_rois) for image_rois in rois])
        results = []
        for boxes, image_logits in zip(clip_by_image(refined, rois, sizes), logits_by_image, strict=True):
            scores = image_logits.softmax(1)[:, 1:]
            is_visible = (boxes[:, 2:] - boxes[:, :2]).amin(1, keepdim=True) >= 1e-2
            rows, labels = ((scores > score_threshold) & is_visible).nonzero(as_tuple=True)
            kept = ops.batched_nms(boxes[rows], scores[rows, labels], labels, 0.5)[:100]
            results.append(Detections(boxes[rows[kept]], scores[rows[kept], labels[kept]], labels[kept] + 1))
        return results


def clip_by_image(boxes: Tensor, rois: list[Tensor], sizes: list[tuple[int, int]]) -> list[Tensor]:
    """Splits `boxes` as `rois` are split, and clips them to their images."""
    parts = boxes.split([len(image_rois) for image_rois in rois])
    return [ops.clip_boxes_to_image(part, size) for part, size in zip(parts, sizes, strict=True)]


def remove_empty_boxes(boxes: Tensor) -> Tensor:
    return boxes[(boxes[:, 2:] > boxes[:, :2]).all(1)]


def make_vit_detector_training_step(config: Config) -> Step:
    """As in Impasto, the CPU trains on cached tokens, and a GPU runs the frozen ViT in each step."""
    heads = config.prepare_trainable(VitDetector(3 * 384, 14, 1))
    heads.pyramid.forward = config.maybe_compile(heads.pyramid.forward)
    heads.rpn.head.forward = config.maybe_compile(heads.rpn.head.forward)
    backbone = config.prepare_frozen(transformers.Dinov2Model(transformers.Dinov2Config(**SMALL_DINOV2)))
    encode, images = torch.no_grad()(lambda pixels: encode_tokens(backbone, pixels)), config.make_images()
    cached_tokens = encode(images) if config.device == "cpu" else None
    encode = config.maybe_compile(encode)
    boxes = torch.tensor(GROUND_TRUTH_BOXES, device=config.device) * 0.6
    targets = [{"boxes": boxes, "labels": torch.ones(len(boxes), dtype=torch.int64, device=config.device)}]
    adamw = torch.optim.AdamW(heads.parameters(), 1e-5, fused=config.is_optimized or None)

    def step() -> None:
        adamw.zero_grad()
        tokens = functional.dropout2d(encode(images) if cached_tokens is None else cached_tokens, 0.2)
        with torch.autocast(config.device, torch.bfloat16, enabled=config.dtype == torch.bfloat16):
            sizes = [(config.height, config.width)] * config.batch_size
            losses = heads.compute_losses(tokens, sizes, targets * config.batch_size)
        torch.stack(list(losses.values())).sum().backward()
        adamw.step()

    return step
