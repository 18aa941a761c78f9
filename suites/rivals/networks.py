"""The reference networks, written as a PyTorch user would write them. Each returns its loss."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Any:
        return x + super().forward(x)  # type: ignore[no-untyped-call]


def block(a: int, b: int, kernel: int = 3, stride: int = 1, padding: int = 1) -> nn.Module:
    convolution = nn.Conv2d(a, b, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(b), nn.ReLU(inplace=True))


class Classifier(nn.Module):
    """ResNet-9, or the fast CIFAR-10 network."""

    def __init__(self, fast: bool, w: int, classes: int) -> None:
        super().__init__()
        pool, self.fast = nn.MaxPool2d(2), fast

        def twice(width: int) -> nn.Module:
            return Residual(block(width, width), block(width, width))

        layers = [block(3, w), *([block(w, 2 * w, 5, 2, 2)] if fast else [block(w, 2 * w), pool])]
        layers += [twice(2 * w), block(2 * w, 4 * w), pool]
        if fast:
            layers += [twice(4 * w), block(4 * w, 2 * w, padding=0)]
        else:
            layers += [block(4 * w, 8 * w), pool, twice(8 * w)]
        self.body = nn.Sequential(*layers)
        self.head = nn.Linear((2 if fast else 8) * w, classes, bias=not fast)

    def forward(self, images: Tensor, labels: Tensor) -> Tensor:
        features = self.body(images)
        logits = self.head(F.max_pool2d(features, features.shape[2:]).flatten(1))
        if self.fast:
            return F.cross_entropy(0.2 * logits, labels, label_smoothing=0.1)
        return F.cross_entropy(logits, labels)


class Quantiser(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.project = nn.Conv2d(channels, 64, 1)
        self.codes: Tensor = nn.Buffer(torch.zeros(512, 64))
        self.counts = nn.Buffer(torch.zeros(512))
        self.sums = nn.Buffer(torch.zeros(512, 64))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        x = self.project(features)
        with torch.no_grad():
            rows = x.permute(0, 2, 3, 1)
            flat = rows.reshape(-1, 64)
            nearest = torch.addmm(self.codes.square().sum(1), flat, self.codes.T, alpha=-2).argmin(
                1
            )
            chosen = self.codes[nearest].view_as(rows).permute(0, 3, 1, 2)
            chosen = chosen.contiguous() if x.is_contiguous() else chosen
            assigned = flat.new_zeros(len(flat), 512).scatter_(1, nearest[:, None], 1.0)
            self.counts.lerp_(assigned.sum(0), 0.01)
            self.sums.lerp_(assigned.T @ flat, 0.01)
        return x + (chosen - x).detach(), F.mse_loss(x, chosen)

    def move_codes(self) -> None:
        """Inside a compiled forward pass, this would change the codes that its backward reads."""
        total = self.counts.sum()
        self.codes.copy_(self.sums / ((self.counts + 1e-5) / (total + 512e-5) * total)[:, None])


def trunk(channels: int) -> nn.Module:
    def residual() -> nn.Module:
        return Residual(
            nn.ReLU(), nn.Conv2d(128, 32, 3, 1, 1), nn.ReLU(True), nn.Conv2d(32, 128, 1)
        )

    return nn.Sequential(nn.Conv2d(channels, 128, 3, 1, 1), residual(), residual(), nn.ReLU(True))


class VqVae(nn.Module):
    def __init__(self) -> None:
        super().__init__()

        def down(a: int, b: int) -> nn.Module:
            return nn.Sequential(nn.Conv2d(a, b, 4, 2, 1), nn.ReLU(True))

        def up(a: int, b: int) -> nn.Module:
            return nn.ConvTranspose2d(a, b, 4, 2, 1)

        self.encode = nn.Sequential(down(3, 64), down(64, 128), trunk(128))
        self.encode_top = nn.Sequential(down(128, 64), trunk(64), Quantiser(128))
        self.decode_top = nn.Sequential(trunk(64), up(128, 64))
        self.quantise = Quantiser(192)
        self.upsample = up(64, 64)
        self.decode = nn.Sequential(trunk(128), up(128, 64), nn.ReLU(True), up(64, 3))

    def forward(self, images: Tensor, _: Tensor) -> Any:
        features = self.encode(images)
        top, top_error = self.encode_top(features)
        bottom, bottom_error = self.quantise(torch.cat([self.decode_top(top), features], 1))
        output = self.decode(torch.cat([self.upsample(top), bottom], 1))
        return F.mse_loss(output, images) + 0.25 * (top_error + bottom_error)


class FlowStep(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(channels, 1, 1))
        self.shift = nn.Parameter(torch.zeros(channels, 1, 1))
        self.vectors = nn.Parameter(torch.randn(3, channels))
        self.first = nn.Conv2d(channels // 2, 256, 3, 1, 1)
        self.second = nn.Conv2d(256, 256, 1)
        self.third = nn.ConvTranspose2d(256, channels, 3, 1, 1, bias=False)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        v = F.normalize(self.vectors, dim=1)
        first, second, third = (
            torch.eye(v.shape[1], device=v.device) - 2 * v[..., None] * v[:, None]
        )
        normed = torch.addcmul(self.shift, self.scale, x)
        mixed = (normed.movedim(1, -1) @ (first @ second @ third)).movedim(-1, 1)
        changed, kept = mixed.chunk(2, 1)
        hidden = self.first(kept).relu_()
        logit, offset = self.third((hidden + self.second(hidden)).relu_()).relu_().chunk(2, 1)
        gate = logit.sigmoid()
        of_norm = x.shape[2] * x.shape[3] * self.scale.abs().log().sum()
        output = torch.cat([torch.addcmul(offset, gate, changed), kept], 1)
        return output, of_norm + gate.log().sum() / len(x)


class Glow(nn.Module):
    def __init__(self, depth: int) -> None:
        super().__init__()
        self.depth = depth
        self.steps = nn.ModuleList(FlowStep(c) for c in (12, 24, 48) for _ in range(depth))

    def forward(self, x: Tensor, _: Tensor) -> Tensor:
        loss = x.new_zeros(())
        for scale in range(3):
            count, channels, height, width = x.shape
            x = x.reshape(count, channels, height // 2, 2, width // 2, 2).permute(0, 2, 4, 3, 5, 1)
            x = x.reshape(count, height // 2, width // 2, 4 * channels).movedim(-1, 1)
            for k in range(self.depth):
                x, log_determinant = self.steps[scale * self.depth + k](x)
                loss = loss - log_determinant
            x, emitted = x.chunk(2, 1) if scale < 2 else (x, x)
            loss = loss + emitted.square().sum() / (2 * count)
        return loss


def network_for(work: str, given: dict[str, Any]) -> nn.Module:
    """Builds the network of this work, with LibTorch's weights."""
    network: nn.Module
    if work == "vqvae":
        network = VqVae()
    elif work.startswith("glow"):
        network = Glow(given["depth"])
    else:
        network = Classifier(work == "fast_cifar", given["width"], given["classes"])
    state = [*network.parameters(), *network.buffers()]
    for ours, theirs in zip(state, given["state"], strict=True):
        ours.data.copy_(theirs)
    return network
