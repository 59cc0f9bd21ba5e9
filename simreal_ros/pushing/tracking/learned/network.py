"""The trained network, its file, and its forward pass, which takes NumPy alone.

It sees the lane from above at the height of the box's top, scaled so that the box is always the
same size. For every fourth pixel it gives the odds that its centre is near, and the way there.
"""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from simreal_ros.camera.frames import Image
from simreal_ros.common import documents
from simreal_ros.common.errors import InputError
from simreal_ros.common.text import read_bytes
from simreal_ros.pushing.rig import Rig

FORMAT = 1
BOX_PIXELS = 12  # along the box's longer side
STRIDE = 4
# The least confidence at which a box is claimed. A frame lost costs less than a false one.
SURE = 0.9
# Each convolution: its channels out, its kernel and its stride. All but the last end in a ReLU.
LAYERS = ((16, 3, 1), (32, 3, 2), (32, 3, 1), (48, 3, 2), *[(48, 3, 1)] * 3, (3, 1, 1))

Tensor = NDArray[np.float32]

_MAX_BYTES = 2**22
# On a logarithmic scale an edge is the same step in any light.
LEVELS = (np.log(np.arange(256) / 255 + 0.05) + 1).astype(np.float32)


class Peak(NamedTuple):
    """The box's likeliest position in a view, in pixels, and the probability that it is there."""

    column: float
    row: float
    confidence: float


@dataclass(frozen=True)
class Network:
    """A trained, fully convolutional localiser.

    Kernels are shaped (height, width, in, out). ``box`` is the size that it was trained for, in
    metres.
    """

    kernels: list[Tensor]
    biases: list[Tensor]
    box: list[float]

    def outputs(self, view: Image) -> Tensor:
        """The forward pass. For each cell: the log odds, and the offset to the box's centre.

        The offset is in cells, right and down.
        """
        values = LEVELS[view]
        for index, (kernel, bias) in enumerate(zip(self.kernels, self.biases, strict=True)):
            _, size, stride = LAYERS[index]
            values = np.maximum(values, 0) if index else values
            padded = np.pad(values, [(size // 2,) * 2] * 2 + [(0, 0)])
            windows = sliding_window_view(padded, kernel.shape[:3])[::stride, ::stride]
            flat = windows.reshape(-1, kernel[..., 0].size) @ kernel.reshape(-1, len(bias))
            values = (flat + bias).reshape(*windows.shape[:2], -1)
        return values

    def locate(self, view: Image) -> Peak:
        """The box's likeliest position, on which the cells around the best one vote."""
        outputs = self.outputs(view)
        row, column = divmod(int(outputs[..., 0].argmax()), outputs.shape[1])
        near = np.s_[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
        rows, columns = np.mgrid[: outputs.shape[0], : outputs.shape[1]]
        chances = 1 / (1 + np.exp(-np.clip(outputs[near][..., 0].astype(float), -30, 30)))
        votes = np.dstack([columns[near], rows[near]]) + outputs[near][..., 1:]
        x, y = STRIDE * np.average(votes.reshape(-1, 2), axis=0, weights=chances.ravel())
        return Peak(float(x), float(y), float(chances.max()))

    def check_rig(self, rig: Rig) -> None:
        """Raise InputError unless the rig's box is about the size that was trained for."""
        if not np.allclose(self.box, rig.box.size, rtol=0.1, atol=0.003):
            raise InputError(
                f"the localiser was trained for a box of {self.box} m, and the rig's is "
                f"{rig.box.size} m: train another with `simreal vision train --rig`"
            )

    def to_bytes(self) -> bytes:
        """The network as a ``.npz`` file, which ``load`` reads."""
        file = io.BytesIO()
        arrays = {f"kernel_{n}": kernel for n, kernel in enumerate(self.kernels)}
        arrays |= {f"bias_{n}": bias for n, bias in enumerate(self.biases)}
        np.savez(file, format=FORMAT, box=self.box, **arrays)  # type: ignore[arg-type]
        return file.getvalue()

    @classmethod
    def load(cls, path: Path) -> "Network":
        """Read a localiser's file, or raise InputError. Nothing in it is unpickled."""
        if not path.exists():
            raise InputError(f"{path} does not exist: `simreal vision train` makes a localiser")
        content = io.BytesIO(read_bytes(path, _MAX_BYTES))
        try:
            with zipfile.ZipFile(content) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > _MAX_BYTES:
                    raise ValueError("it unpacks to too much")
            content.seek(0)
            with np.load(content, allow_pickle=False) as arrays:
                documents.check_format({"format": int(arrays["format"])}, FORMAT, str(path))
                ins, kernels, biases = [3, *(layer[0] for layer in LAYERS)], [], []
                for n, (out, size, _) in enumerate(LAYERS):
                    kernels.append(_numbers(arrays[f"kernel_{n}"], size, size, ins[n], out))
                    biases.append(_numbers(arrays[f"bias_{n}"], out))
                box = _numbers(arrays["box"], 3).astype(float).round(5).tolist()
        except (zipfile.BadZipFile, KeyError, TypeError, ValueError, MemoryError) as error:
            raise InputError(f"{path} is not a localiser: {error}") from error
        return cls(kernels, biases, box)


def _numbers(array: NDArray[np.generic], *shape: int) -> Tensor:
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"an array of {shape} finite numbers is not there")
    return array.astype(np.float32)
