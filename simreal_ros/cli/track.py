"""``simreal track``: finds the box in a video, or the markers in an image."""

from pathlib import Path

import click

from simreal_ros.cli import flags, output
from simreal_ros.common import documents
from simreal_ros.common.documents import Document
from simreal_ros.pushing.rig import Rig


@click.command()
@click.argument("path", metavar="VIDEO_OR_IMAGE", type=click.Path(path_type=Path))
@flags.run_options("rig", "overrides")
@click.option("--dictionary", help="An ArUco dictionary's name or file.  [default: the rig's]")
@click.option("--camera-info", type=click.Path(path_type=Path), help="The camera's calibration.")
@click.option("--slow-motion", type=float, default=1.0, help="Capture rate over playback rate.")
@click.option(
    "--readout",
    type=float,
    metavar="SECONDS",
    help="A rolling shutter's time from the top row to the bottom one; 0 for a global shutter.",
)
@click.option(
    "--sheet-scale", type=float, default=1.0, help="The sheet's printed size over its right one."
)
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
    readout: float | None,
    sheet_scale: float,
    out: Path | None,
    as_json: bool,
) -> None:
    """Turn a video of slides into a table for `simreal calibrate`, or list an image's markers."""
    # OpenCV is slow to import.
    from simreal_ros.camera import frames
    from simreal_ros.camera.aruco import Detector
    from simreal_ros.camera.intrinsics import Intrinsics
    from simreal_ros.pushing.tracking import video

    chosen = [documents.setting("markers.dictionary", dictionary)] if dictionary else []
    loaded = Rig.load(rig, [*overrides, *chosen])
    if (gray := frames.read_image(path)) is not None:
        found = Detector(loaded.markers.dictionary).detect(gray)
        if out:
            output.write_new(out, video.draw(gray, found, []))
        if as_json:
            listed = [{"id": m.id, "corners": m.corners.round(3).tolist()} for m in found]
            output.print_json({"markers": listed})
            return
        for marker in found:
            click.echo(f"marker {marker.id:>3} at {marker.corners.mean(axis=0).round(1).tolist()}")
        click.echo(f"{len(found)} markers of {loaded.markers.dictionary}")
        return

    filming = video.Filming(slow_motion, readout, sheet_scale)
    table = out or Path(f"{path.stem}.csv")
    picture = table.with_name(f"{table.stem}_check.png")
    output.check_unused(table, picture)
    calibrated = Intrinsics.load(camera_info) if camera_info else None
    tracked = video.track(path, loaded, calibrated, filming)
    output.write_new(table, tracked.table().encode())
    output.write_new(picture, tracked.picture)

    slides: list[Document] = [
        {"trial": number, "speed": one.push.launch_speed, "distance": one.push.distance}
        for number, one in enumerate(tracked.slides, 1)
    ]
    output.notes(tracked.notes)
    if as_json:
        found_in = {"frames": tracked.frames, "seen": tracked.detections, "slides": slides}
        files = {"table": str(table), "picture": str(picture)}
        warnings = {"systematic_error": tracked.systematic_error, "notes": tracked.notes}
        output.print_json(found_in | files | warnings)
        return
    for one in slides:
        click.echo("slide {trial:>3}  speed {speed:.2f} m/s  slid {distance:.3f} m".format(**one))
    output.field("box seen in", f"{tracked.detections} of {tracked.frames} frames")
    output.field("table", table)
    output.field("picture", picture)
