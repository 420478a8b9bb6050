"""The jobs of `impasto bench`, in PyTorch's stock modules."""

from collections.abc import Callable
from functools import partial

import torch
import torchvision
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss

from baselines.config import Config, Step
from baselines.detector import make_detection_step, make_detector_training_step
from baselines.embedders import make_dinov2_step, make_siglip_step
from baselines.johnson import make_johnson_inference_step, make_johnson_training_step
from baselines.vit_detector import make_vit_detector_training_step

POOL, UPSAMPLE = -1, -2
VGG19_STAGES = ([3, 64], [64, 64, POOL, 128], [128, 128, POOL, 256], [256, 256, 256, 256, POOL, 512])
DECODER = [512, 256, UPSAMPLE, 256, 256, 256, 128, UPSAMPLE, 128, 64, UPSAMPLE, 64, 3]


def make_conv_stack(layer_spec: list[int]) -> nn.Sequential:
    """`layer_spec` holds the input channels, then POOL, UPSAMPLE or a convolution's output channels for each layer."""
    layers: list[nn.Module] = []
    channels = layer_spec[0]
    for layer in layer_spec[1:]:
        if layer == POOL:
            layers.append(nn.MaxPool2d(2, ceil_mode=True))
        elif layer == UPSAMPLE:
            layers.append(nn.Upsample(scale_factor=2))
        else:
            conv = nn.Conv2d(channels, layer, 3, padding=1, padding_mode="reflect")
            nn.init.kaiming_normal_(conv.weight)
            layers += [conv, nn.ReLU(inplace=True)]
            channels = layer
    return nn.Sequential(*layers)


def compute_mean_std(features: Tensor) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(features, (2, 3), keepdim=True)
    return mean, (variance + 1e-5).sqrt()


def adain(content: Tensor, style: tuple[Tensor, Tensor]) -> Tensor:
    mean, stddev = compute_mean_std(content)
    return (content - mean) * (style[1] / stddev) + style[0]


def make_adain_inference_step(config: Config) -> Step:
    encoder = config.prepare_frozen(nn.Sequential(*map(make_conv_stack, VGG19_STAGES)))
    decoder = config.prepare_frozen(make_conv_stack(DECODER)[:-1])
    photos, styles = config.make_images(), config.make_images()
    cached_statistics = compute_mean_std(encoder(styles))

    def step() -> Tensor:
        return decoder(
            adain(encoder(photos), cached_statistics if config.is_optimized else compute_mean_std(encoder(styles)))
        )

    return torch.no_grad()(config.maybe_compile(step))


def make_adain_training_step(config: Config) -> Step:
    stages = [config.prepare_frozen(make_conv_stack(stage)) for stage in VGG19_STAGES]
    decoder = config.prepare_trainable(make_conv_stack(DECODER)[:-1])
    photos, styles = config.make_images(), config.make_images()

    def extract_features(x: Tensor) -> list[Tensor]:
        maps = [x]
        for stage in stages:
            maps.append(stage(maps[-1]))
        return maps[1:]

    def compute_loss() -> Tensor:
        style_targets = [compute_mean_std(features) for features in extract_features(styles)]
        target = adain(extract_features(photos)[-1], style_targets[-1])
        result = extract_features(decoder(target))
        loss = mse_loss(result[-1], target)
        for features, (mean, stddev) in zip(result, style_targets, strict=True):
            output_mean, output_stddev = compute_mean_std(features)
            loss = loss + 10 * (mse_loss(output_mean, mean) + mse_loss(output_stddev, stddev))
        return loss

    adam = torch.optim.Adam(decoder.parameters(), 1e-4, fused=config.is_optimized, capturable="graph" in config.variant)
    return config.make_training_step(compute_loss, adam)


def make_classifier_training_step(architecture: str, config: Config) -> Step:
    network = config.prepare_trainable(torchvision.models.get_model(architecture))
    images, labels = config.make_images(), torch.randperm(1000, device=config.device)[: config.batch_size]
    sgd = torch.optim.SGD(
        network.parameters(), 1e-3, momentum=0.9, weight_decay=5e-4, fused=config.is_optimized or None
    )
    return config.make_training_step(lambda: cross_entropy(network(images), labels), sgd)


JOBS: dict[str, Callable[[Config], Step]] = {
    "stylize-adain": make_adain_inference_step,
    "train-adain": make_adain_training_step,
    "stylize-johnson": make_johnson_inference_step,
    "train-johnson": make_johnson_training_step,
    "train-alexnet": partial(make_classifier_training_step, "alexnet"),
    "train-resnet18": partial(make_classifier_training_step, "resnet18"),
    "train-detector": make_detector_training_step,
    "train-vit-detector": make_vit_detector_training_step,
    "detect": make_detection_step,
    "embed-siglip": make_siglip_step,
    "embed-dinov2": make_dinov2_step,
}
