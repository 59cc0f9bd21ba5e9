"""``simreal track``."""

from pathlib import Path

import click

from simreal_ros.cli import flags, output
from simreal_ros.config import documents
from simreal_ros.config.documents import Document
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.task import slide

# No box on a table has less. Footage in slow motion seems to.
_LEAST_PLAUSIBLE_FRICTION = 0.04


@click.command()
@click.argument("path", metavar="VIDEO_OR_IMAGE", type=click.Path(path_type=Path))
@flags.run_options("rig", "overrides")
@click.option("--dictionary", help="An ArUco dictionary's name or file.  [default: the rig's]")
@click.option("--camera-info", type=click.Path(path_type=Path), help="The camera's calibration.")
@click.option("--slow-motion", type=float, default=1.0, help="Capture rate over playback rate.")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="A video's table, with a picture beside it, or an image's picture.  [default: VIDEO.csv]",
)
@flags.json
def track(
    path: Path,
    rig: str,
    overrides: tuple[str, ...],
    dictionary: str | None,
    camera_info: Path | None,
    slow_motion: float,
    out: Path | None,
    as_json: bool,
) -> None:
    """Turn a video of slides into a table for `simreal calibrate`, or list an image's markers."""
    from simreal_ros.vision import frames, intrinsics, video  # OpenCV is slow to import
    from simreal_ros.vision.aruco import Detector

    chosen = [documents.setting("markers.dictionary", dictionary)] if dictionary else []
    loaded = Rig.load(rig, [*overrides, *chosen])
    if (gray := frames.read_image(path)) is not None:
        found = Detector(loaded.markers.dictionary).detect(gray)
        if out:
            output.write_new(out, video.annotate(gray, found, []))
        if as_json:
            listed = [{"id": m.id, "corners": m.corners.round(3).tolist()} for m in found]
            output.print_json({"markers": listed})
            return
        for marker in found:
            click.echo(f"marker {marker.id:>3} at {marker.corners.mean(axis=0).round(1).tolist()}")
        click.echo(f"{len(found)} markers of {loaded.markers.dictionary}")
        return

    if not 0.1 <= slow_motion <= 1000:
        raise InputError(f"--slow-motion is {slow_motion}, and must be from 0.1 to 1000")
    table = out or Path(f"{path.stem}.csv")
    picture = table.with_name(f"{table.stem}_check.png")
    output.check_unused(table, picture)
    calibrated = intrinsics.Intrinsics.load(camera_info) if camera_info else None
    tracked = video.track(path, loaded, calibrated, slow_motion)
    output.write_new(table, tracked.table().encode())
    output.write_new(picture, tracked.picture)

    slides: list[Document] = [
        {"trial": number, "speed": one.push.launch_speed, "distance": one.push.distance}
        for number, one in enumerate(tracked.slides, 1)
    ]
    frictions = [slide.friction_for(one["speed"], one["distance"]) for one in slides]
    if max(frictions) < _LEAST_PLAUSIBLE_FRICTION:
        output.note("Note: the box slows very little. If this is slow motion, give --slow-motion")
    if as_json:
        files = {"table": str(table), "picture": str(picture)}
        output.print_json(
            {"frames": tracked.frames, "seen": tracked.detections, "slides": slides} | files
        )
        return
    for one in slides:
        click.echo("slide {trial:>3}  speed {speed:.2f} m/s  slid {distance:.3f} m".format(**one))
    output.field("box seen in", f"{tracked.detections} of {tracked.frames} frames")
    output.field("table", table)
    output.field("picture", picture)
