"""``simreal twin``: a rig and a Gazebo world from a picture of the bench."""

from pathlib import Path

import click

from simreal_ros.cli import flags, output
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.rig import Rig

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("path", metavar="PHOTO_OR_VIDEO", type=_PATH)
@flags.run_options("rig", "overrides")
@click.option("--calibration", type=_PATH, help="A calibration or a run, for the twin's friction.")
@click.option("--camera-info", type=_PATH, help="The camera's calibration.")
@click.option(
    "--out", type=_PATH, default="twin", show_default=True, metavar="DIR", help="Where to write."
)
@flags.json
def twin(
    path: Path,
    rig: str,
    overrides: tuple[str, ...],
    calibration: Path | None,
    camera_info: Path | None,
    out: Path,
    as_json: bool,
) -> None:
    """Measure the camera, the lane and the box in a picture, and write a rig and a Gazebo world.

    --rig is the one that the markers were printed for. It gives the arm and the targets.
    """
    # These need OpenCV, which is slow to import.
    from simreal_ros.camera import intrinsics
    from simreal_ros.pushing.tracking import bench
    from simreal_ros.pushing.worlds.gazebo import world_file
    from simreal_ros.pushing.worlds.twin import CHECK, FILES, RIG, write_twin

    output.check_unused(*(out / name for name in FILES))
    base, estimate = Rig.load(rig, overrides), Estimate.load(calibration) if calibration else None
    measured = bench.measure(
        path, base, intrinsics.Intrinsics.load(camera_info) if camera_info else None
    )
    made = write_twin(measured, base, estimate, out)
    for text in made.notes:
        output.note(f"Note: {text}")
    lane, box, pose = made.rig.lane, made.rig.box.size, made.rig.scene.camera_pose
    names = {"rig": RIG, "world": world_file.WORLD_FILE, "picture": CHECK}
    files = {key: str(out / name) for key, name in names.items()}
    if as_json:
        sizes = {"lane": {"length": lane.length, "width": lane.width}, "box": box, "camera": pose}
        output.print_json(sizes | files | {"notes": made.notes})
        return
    output.field("lane", f"{lane.length:.3f} m long, {lane.width:.3f} m wide")
    output.field("box", " x ".join(f"{1000 * side:.0f}" for side in box) + " mm")
    output.field("camera", "at x {:.3f}, y {:.3f}, z {:.3f} m".format(*pose))
    for key, file in files.items():
        output.field(key, file)
