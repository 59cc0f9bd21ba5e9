"""A camera's settings, apart from the code that opens it so that reading them needs no OpenCV."""

from dataclasses import dataclass

from simreal_ros.common.documents import number
from simreal_ros.common.keys import TEXT, integer, key


@dataclass(frozen=True)
class CameraSettings:
    """Which camera to use and how: the ``camera`` section of a configuration file."""

    device: str | int = key(
        {"type": ["string", "integer"]},
        "A USB camera's number or device file. Without one, images come from a topic.",
        default="",
    )
    info: str = key(TEXT, "The file of its intrinsics, in ROS's format or OpenCV's.", default="")
    width: int = key(integer(160, 8192), "The image width to ask for.", unit="px", default=1280)
    height: int = key(integer(120, 8192), "The image height to ask for.", unit="px", default=720)
    fps: float = key(number(5, 1000), "The frame rate to ask for.", unit="Hz", default=60.0)
    exposure: float | None = key(
        number(1e-4, 0.1), "The exposure time. Default: the camera's own.", unit="s", default=None
    )
    readout: float | None = key(
        number(-0.1, 0.1),
        "How long a rolling shutter takes from the top row to the bottom one; 0 for a global one.",
        unit="s",
        default=None,
    )

    @property
    def path(self) -> str:
        """The device file, also where only its number is given."""
        name = str(self.device)
        return f"/dev/video{name}" if name.isdecimal() else name
