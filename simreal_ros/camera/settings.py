"""A camera's settings, apart from the code that opens it so that reading them needs no OpenCV."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CameraSettings:
    """Which camera to use and how: the ``camera`` section of a configuration file.

    Attributes:
        device: A USB camera's number or device file. Empty if the images come from a topic.
        info: The file of its intrinsics, in ROS's format or OpenCV's. Empty if there is none.
        width: The image width that a USB camera is asked for, in pixels.
        height: The image height that it is asked for.
        fps: The frame rate that it is asked for.
        exposure: The exposure time in seconds, or None to leave the camera's own.
        readout: Seconds that a rolling shutter takes from the top row to the bottom one. It is 0
            for a global shutter, and None if unknown.
    """

    device: str | int = ""
    info: str = ""
    width: int = 1280
    height: int = 720
    fps: float = 60.0
    exposure: float | None = None
    readout: float | None = None

    @property
    def path(self) -> str:
        """The device file, also where only its number is given."""
        name = str(self.device)
        return f"/dev/video{name}" if name.isdecimal() else name
