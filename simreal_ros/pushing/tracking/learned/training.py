"""Trains the network with PyTorch, on the CPU. Nothing else in the package needs PyTorch."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simreal_ros.common.errors import needs_extra
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.tracking.learned import network
from simreal_ros.pushing.tracking.learned.network import LAYERS, STRIDE, Network
from simreal_ros.pushing.tracking.learned.renderer import SIZE, Renderer

with needs_extra("vision"):
    import torch
    from torch import nn

_BATCH, _FRESH = 32, 6  # images in a step, and newly rendered for it
_FIRST_IMAGES, _MOST_IMAGES = 500, 30_000
_RATE = 6e-3
# In cells from the box's centre: these must claim it, and those beyond the second must not.
_ON, _NEAR = 0.75, 1.5
_OFFSET_WEIGHT = 3.0
_ERROR_CAP = 2 * network.BOX_PIXELS


class Scores(NamedTuple):
    """How well a network does on held-out rendered images, far more cluttered than a lane.

    Attributes:
        error: The mean distance from the likeliest position to the box, in metres. Each counts as
            at most two box lengths.
        found: The fraction of the boxes that it claims, within half a box.
        false_claims: The fraction of the images without a box in which it claims one.
    """

    error: float
    found: float
    false_claims: float


class Training:
    """Trains a localiser for a rig's box, on images that are rendered as it goes.

    Unless ``randomised``, only the poses of the box and of a marker on the floor vary between
    images.
    """

    def __init__(self, rig: Rig, steps: int, seed: int = 0, randomised: bool = True) -> None:
        torch.manual_seed(seed)
        self._rig, self._steps, self._randomised = rig, steps, randomised
        self._rng = np.random.default_rng(seed)
        self._renderer = Renderer(rig, self._rng, randomised)
        self._model = _model().to(memory_format=torch.channels_last)
        held_out = Renderer(rig, np.random.default_rng([seed, 1]), randomised)
        self._held_out = [held_out.example() for _ in range(400)]

    def run(self) -> Iterator[float]:
        """Take the training steps, and yield the loss of each."""
        examples = [self._renderer.example() for _ in range(_FIRST_IMAGES)]
        optimiser = torch.optim.AdamW(self._model.parameters(), weight_decay=0.02)
        for step in range(self._steps):
            warmed, fraction = min((step + 1) / 30, 1), step / self._steps
            optimiser.param_groups[0]["lr"] = (
                _RATE * warmed * (1 + math.cos(math.pi * fraction)) / 2
            )
            examples += [self._renderer.example() for _ in range(_FRESH)]
            del examples[:-_MOST_IMAGES]
            # Old images have been seen the most, so new ones are drawn more often.
            chosen = (len(examples) * self._rng.random(_BATCH) ** 0.5).astype(int)
            images, centres = (
                np.array(x) for x in zip(*(examples[n] for n in chosen), strict=True)
            )
            if self._randomised:
                images, centres = self._mirrored(images, centres)
            inputs = torch.from_numpy(network.LEVELS[images]).permute(0, 3, 1, 2)
            loss = _loss(self._model(inputs), torch.from_numpy(centres).float())
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            yield loss.item()

    def network(self) -> Network:
        """The network as trained so far, with each batch normalisation folded into its layer."""
        layers, kernels, biases = list(self._model.eval()), [], []
        for layer, after in zip(layers, [*layers[1:], None], strict=True):
            if isinstance(layer, nn.Conv2d):
                fused = nn.utils.fuse_conv_bn_eval(layer, after) if after else layer
                assert fused.bias is not None
                kernels.append(fused.weight.detach().permute(2, 3, 1, 0).contiguous().numpy())
                biases.append(fused.bias.detach().numpy().copy())
        self._model.train()
        return Network(kernels, biases, list(self._rig.box.size))

    def scores(self) -> Scores:
        """Score the network as trained so far."""
        trained = self.network()
        seen = np.array([trained.locate(image) for image, _ in self._held_out])
        apart = np.linalg.norm(seen[:, :2] - [centre for _, centre in self._held_out], axis=1)
        there, claimed = ~np.isnan(apart), seen[:, 2] >= network.SURE
        metres = max(self._rig.box.size[:2]) / network.BOX_PIXELS
        return Scores(
            float(np.minimum(apart[there], _ERROR_CAP).mean() * metres),
            float(np.mean(claimed[there] & (apart[there] < network.BOX_PIXELS / 2))),
            float(claimed[~there].mean()),
        )

    def _mirrored(self, images: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        for axis in np.flatnonzero(self._rng.random(2) < 0.5).tolist():
            images, centres[:, axis] = np.flip(images, 2 - axis), SIZE - 1 - centres[:, axis]
        if self._rng.random() < 0.5:
            images, centres = images.swapaxes(1, 2), centres[:, ::-1]
        return np.ascontiguousarray(images), centres.copy()


def _model() -> nn.Sequential:
    layers: list[nn.Module] = []
    channels = 3
    for out, size, stride in LAYERS[:-1]:
        convolution = nn.Conv2d(channels, out, size, stride, size // 2, bias=False)
        layers, channels = [*layers, convolution, nn.BatchNorm2d(out), nn.ReLU(inplace=True)], out
    head = nn.Conv2d(channels, LAYERS[-1][0], 1)
    head.bias = nn.Parameter(torch.tensor([-4.0, 0.0, 0.0]))  # most cells have no box
    return nn.Sequential(*layers, head)


def _loss(outputs: torch.Tensor, centres: torch.Tensor) -> torch.Tensor:
    cells = torch.arange(outputs.shape[-1], dtype=torch.float32)
    grid = torch.stack(torch.meshgrid(cells, cells, indexing="xy"))
    way = torch.nan_to_num(centres / STRIDE, nan=-99.0)[:, :, None, None] - grid
    apart = way.abs().amax(dim=1)
    on, near = apart <= _ON, apart <= _NEAR
    claims = nn.functional.binary_cross_entropy_with_logits(
        outputs[:, 0], on.float(), reduction="none"
    )
    offsets = nn.functional.smooth_l1_loss(outputs[:, 1:], way, reduction="none", beta=0.05).sum(
        dim=1
    )
    return (claims[on | ~near].sum() + _OFFSET_WEIGHT * offsets[near].sum() / 4) / len(outputs)
