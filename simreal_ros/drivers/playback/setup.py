"""From the options of a recording to the arm's configuration, and the guard's task."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from simreal_ros.common import documents, paths
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError, listed
from simreal_ros.common.keys import schema_of
from simreal_ros.common.text import read_text
from simreal_ros.data.table.motion import CommandTable, read_commands
from simreal_ros.drivers.playback import spline
from simreal_ros.drivers.playback.options import SIMULATED_CONTROLLER, RecordOptions
from simreal_ros.drivers.playback.task import Playback
from simreal_ros.engines import model_files
from simreal_ros.engines.model_files import ModelFiles
from simreal_ros.engines.mujoco import from_urdf, mjcf, to_urdf
from simreal_ros.engines.mujoco.self_collision import SelfCollision
from simreal_ros.engines.mujoco.simulator import MujocoSimulator
from simreal_ros.robot import config, urdf
from simreal_ros.robot.config import JOGGED, RobotConfig
from simreal_ros.robot.kinematics import BASE

_UNSTATED_SPEED = 3.0  # rad/s, the limit of a simulated arm whose MJCF has none
_BEYOND_THE_TIP = 0.05  # m that the last link may reach, with its tip still counting as the tool
_SAME_HEIGHT = 0.001  # m


class PlaybackSetup:
    """Reads the model, the robot file and the table. Raises InputError if they do not agree.

    Attributes:
        robot: The arm, whose home is the table's first row. A simulated one has no real device.
        motion: The table as a motion of all its joints.
        notes: What was assumed, for the user.
    """

    def __init__(self, options: RecordOptions) -> None:
        self._options, self._model = options, paths.user_path(options.model).absolute()
        self._compiled: mujoco.MjModel | None = None  # of an MJCF that stands in for a URDF
        table = read_commands(paths.user_path(options.motion))
        self.notes = list(table.notes)
        document, folder = _robot_file(options.robot) if options.robot else ({}, self._model.parent)
        document = documents.override({"format": config.FORMAT} | document, options.overrides)
        self.robot = robot = _to_its_far_end(self._configured(document, folder.absolute(), table))
        positions = np.tile(robot.home, (len(table.times), 1))
        positions[:, [robot.chain.names.index(name) for name in table.names]] = table.positions
        try:
            self.motion = spline.fitted(robot.chain, table.times, positions)
        except InputError as error:
            raise InputError(f"{options.motion}: {error}") from error

    def task(self) -> Playback:
        """The task that plays the motion. Raises InputError if the motion fails a check."""
        options, robot, m = self._options, self.robot, self._compiled
        if m is None:
            with mjcf.loading(self._model), mjcf.silenced():
                files = ModelFiles(paths.resolve(robot.arm.urdf, robot.folder), robot.urdf.encode())
                # Only a simulated arm may go without a mesh that is missing.
                m = from_urdf.to_spec(files, None if options.arm.real else {}, []).compile()
        limits = options.max_speed or np.inf, options.max_acceleration
        shapes = SelfCollision(m, robot.chain.names, robot.table.origin[2])
        try:
            return Playback(robot, self.motion, shapes, *limits, real=options.arm.real)
        except InputError as error:
            raise InputError(f"{options.motion}: {error}") from error

    def _configured(self, document: Document, folder: Path, table: CommandTable) -> RobotConfig:
        source = self._options.robot or self._model.name
        arm, _, poses = (_section(document, key, source) for key in ("arm", "hardware", "poses"))
        document.setdefault("name", self._model.stem)
        own_urdf = arm.get("urdf")
        text = self._urdf(document, folder, table.names)
        described = urdf.parse(text)
        _check_names(table.names, _driven(described), self._options)
        stated = _section(poses, "home", source) | _section(arm, "hold", source)
        start = stated | dict(zip(table.names, table.positions[0].tolist(), strict=True))
        if lacking := [name for name in _driven(described) if name not in start]:
            raise InputError(
                f"{self._options.motion} has no commands for {listed(lacking)}, and a motion is "
                f"checked only with every joint known. Add a column, or say where the joint stays, "
                f"as in --set arm.hold.{lacking[0]}=0"
            )
        if "tip" not in arm:
            arm["tip"] = urdf.end_link(described, table.names)
        links = urdf.links_to(described, str(arm["tip"]))
        leading = {
            one.get("name") for one in described.findall("joint") if urdf.child_of(one) in links
        }
        arm["hold"] = {name: place for name, place in start.items() if name not in leading}
        poses["home"] = start
        poses.pop("work", None)  # it vouches for the way to another home
        self._wire(document, urdf.base_height(described, str(arm["tip"])))
        if isinstance(own_urdf, str) and own_urdf != arm["urdf"]:
            self._check_origin(own_urdf, folder, described)
        config.inline_actuator(document, folder)
        try:
            return RobotConfig.from_document(document, text, source, folder)
        except InputError as error:
            first_row = f"the first row of {self._options.motion}"
            raise InputError(str(error).replace("'poses.home'", first_row)) from error

    def _urdf(self, document: Document, folder: Path, commanded: Collection[str]) -> str:
        """The model's text. For an MJCF it is the robot file's URDF, or else one made from it."""
        options, arm, kind = self._options, document["arm"], model_files.format_of(self._model)
        if kind == model_files.SDF:
            raise InputError(f"{options.model} is an SDF: give a URDF or an MJCF as the model")
        if kind == model_files.MJCF and isinstance(arm.get("urdf"), str):
            self.notes.append(f"the motion is checked in the robot file's URDF, {arm['urdf']}")
            return config.read_urdf(document, folder)
        arm["urdf"] = str(self._model)
        if kind == model_files.URDF:
            return read_text(self._model, model_files.MAX_BYTES)
        if options.arm.real and not options.max_speed:
            raise InputError("an MJCF has no limits of speed: state the joints' with 'max_speed'")
        with mjcf.silenced():
            self._compiled = m = MujocoSimulator(self._model).compiled({}, visuals=False)
        _check_names(commanded, mjcf.joints(m), options)
        speed = options.max_speed or _UNSTATED_SPEED
        return to_urdf.described(m, commanded, (speed, speed * spline.PER_RADIAN))

    def _check_origin(self, own_urdf: str, folder: Path, described: Element) -> None:
        """A robot file's table is measured from the root of its own URDF."""
        options = self._options
        restated = any(one.startswith(("table=", "table.origin")) for one in options.overrides)
        if restated or not options.arm.real:
            return
        try:
            own = urdf.parse(read_text(paths.resolve(own_urdf, folder), model_files.MAX_BYTES))
        except InputError:  # it is gone, and the model is all that the table can refer to
            return
        ours, theirs = (_joint_heights(one) for one in (described, own))
        for name in (name for name in ours if name in theirs):
            if abs(rise := ours[name] - theirs[name]) > _SAME_HEIGHT:
                raise InputError(
                    f"{options.model} has '{name}' {abs(rise):.3f} m "
                    f"{'higher' if rise > 0 else 'lower'} than the URDF of {options.robot}, so the "
                    "table is not where that file says: give 'table_height'"
                )

    def _wire(self, document: Document, base: float) -> None:
        """Settles the table and the device. ``base`` is the height at which the arm stands."""
        options, hardware, arm = self._options, document["hardware"], self._options.arm
        lane = document.pop("lane", None)  # a rig's table, which counts only once it is aligned
        measured = "table" in document
        if not measured and isinstance(lane, dict):
            document["table"] = {key: lane[key] for key in ("origin", "heading") if key in lane}
        aligned = "table" in document and (hardware.get("aligned_on") or hardware.get("zeros"))
        if arm.real and not (measured or aligned or (arm.bus and lane)):
            raise InputError(
                "say where the table is, with 'table_height': in m above the model's origin. The "
                f"arm's base is at {round(base, 3):g} m. Or give a robot file that has a 'table'"
            )
        document.setdefault("table", {"origin": [0, 0, 0]})
        if arm.bus:
            if not hardware.get("protocol"):
                raise InputError(
                    "servos need their protocol, ids and zeros: give a robot file or a rig that "
                    "has them with 'robot', such as so101"
                )
            hardware.update({"port": options.port} if options.port else {})
            return
        hardware.pop("protocol", None)
        hardware.pop("via", None)  # it vouches for half a turn, but on the way to another home
        if measured and not hardware.get("aligned_on"):
            hardware["aligned_on"] = JOGGED
        if not arm.real:
            hardware.update(controller=SIMULATED_CONTROLLER, zeros={})
        elif options.controller:
            hardware["controller"] = options.controller


def with_table_height(options: RecordOptions) -> RecordOptions:
    """The options with that one among the overrides, as nodes take it: it has no neutral value."""
    if options.table_height is None:
        return options
    table = f"table={{origin: [0, 0, {options.table_height:.6f}]}}"
    return replace(options, overrides=(*options.overrides, table), table_height=None)


def _to_its_far_end(robot: RobotConfig) -> RobotConfig:
    """Many models have no frame at the end of the last link, which is then taken as the tool."""
    chain, links, home = robot.chain, robot.links, robot.home
    last, carriers = len(chain.leading) - 1, dict(zip(links.names, links.carriers, strict=True))
    shapes = [points for link, points in links.solids(home) if carriers[link] == last]
    if robot.arm.contact_point or robot.arm.striker or not shapes:
        return robot
    tip = chain.tip_pose(home)
    points = np.vstack([tip[:3, 3], *shapes])
    reach = np.linalg.norm(points - chain.frames(home)[last][:3, 3], axis=1)
    if reach.max() < reach[0] + _BEYOND_THE_TIP:
        return robot
    far = (points[reach.argmax()] - tip[:3, 3]) @ tip[:3, :3]
    return replace(robot, arm=replace(robot.arm, contact_point=far.tolist()))


def _joint_heights(robot: Element) -> dict[str, float]:
    """Over the root, of each joint that moves and that no other one carries."""
    heights, moving = {}, _driven(robot)
    for joint in (one for one in robot.findall("joint") if one.get("name") in moving):
        name, child = joint.get("name", ""), urdf.child_of(joint)
        others = [one for one in moving if one != name]
        carrier, mounted = urdf.mount(robot, child, others, np.eye(4))
        if carrier == BASE:
            heights[name] = float(mounted[2, 3])
    return heights


def _robot_file(given: str) -> tuple[Document, Path]:
    """A robot file's contents and folder. Of a rig, only what describes the arm is kept."""
    path = paths.bundled_rigs().get(given) or paths.user_path(given)
    document = documents.load(path)
    documents.check_format(document, config.FORMAT, str(path))
    if "lane" in document:
        known = schema_of(RobotConfig)["properties"]
        document = {key: document[key] for key in document if key in (*known, "format", "lane")}
        for name in ("arm", "hardware"):
            section = _section(document, name, str(path))
            document[name] = {k: v for k, v in section.items() if k in known[name]["properties"]}
    return document, path.parent


def _section(document: Document, key: str, source: str) -> Document:
    """That part of a document, which gains it if it has none."""
    section = document[key] = document.get(key) or {}
    if not isinstance(section, dict):
        raise InputError(f"{source}: '{key}' must hold 'key: value' lines")
    return section


def _driven(robot: Element) -> list[str]:
    moving = (one for one in robot.findall("joint") if one.get("type") != "fixed")
    return [one.get("name", "") for one in moving if one.find("mimic") is None]


def _check_names(
    commanded: Collection[str], known: Collection[str], options: RecordOptions
) -> None:
    if unknown := [name for name in commanded if name not in known]:
        raise InputError(
            f"{options.motion} commands '{unknown[0]}', which is no joint that {options.model} can "
            f"drive. Those are: {listed(list(known), 40)}"
        )
