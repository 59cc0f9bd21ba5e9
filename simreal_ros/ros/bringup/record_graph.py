"""The graph of ``simreal record``, from which its launch file starts too."""

import os
import posixpath
from contextlib import ExitStack
from dataclasses import replace

from simreal_ros.common import paths
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.data.bag import storage
from simreal_ros.data.run_folder import RunFolder, is_taken, write_file
from simreal_ros.drivers.clearance import Clearance
from simreal_ros.drivers.emulator import bench
from simreal_ros.drivers.playback import stand_ins
from simreal_ros.drivers.playback.options import RecordOptions
from simreal_ros.drivers.playback.setup import PlaybackSetup, with_table_height
from simreal_ros.drivers.playback.task import SLOW
from simreal_ros.drivers.servo import mapping
from simreal_ros.engines import model_files
from simreal_ros.engines.gazebo import bindings
from simreal_ros.robot.config import RobotConfig
from simreal_ros.ros.bringup import isolation
from simreal_ros.ros.bringup.graph import (
    RECORDER_GRACE,
    Graph,
    absolute_namespace,
    membership,
    node_environment,
    scratch_folder,
)

WORLD = "world.urdf"  # in the run's folder: the altered arm
_SIMULATED = "/simulated"  # above the namespace of every simulated run
_PARKS_WITHIN = 60  # s


def describe(options: RecordOptions, held: ExitStack, console: Document) -> Graph:
    """Checks the options and the whole motion, and returns the graph. Nothing moves.

    Args:
        options: As the user gave them.
        held: Gets the locks on a simulated run's ROS domain, or on a real arm's controller.
        console: The parameters of the console, if there is one.

    Raises:
        InputError: The options conflict, a file is unusable, or the motion fails a check.
    """
    options.check()
    options, arm = _for_the_nodes(options), options.arm
    namespace = absolute_namespace(options.namespace)
    setup = PlaybackSetup(options)
    robot = setup.robot
    setup.task().check_robot(robot, Clearance(robot, robot.home))
    storage.require()
    folder = RunFolder.choose(options.out, namespace)
    RunFolder(folder.path / SLOW).check_unused()
    options = _with_device(replace(options, out=str(folder.path)), robot)
    if arm.real:
        environment = _real_network(options, posixpath.join(namespace, options.controller), held)
    else:
        namespace = _SIMULATED + namespace.rstrip("/")
        domain = held.enter_context(isolation.private_network(options.domain))["ROS_DOMAIN_ID"]
        environment = isolation.LOOPBACK | {"ROS_DOMAIN_ID": domain} | bindings.environment()
        options = _with_world(options, robot, folder)

    own_clock = not (arm.real or arm.bus)
    nodes: dict[str, Document] = {
        "recorder": {"use_sim_time": options.use_sim_time},
        "driver": {"job": "record", "use_sim_time": options.use_sim_time or own_clock},
    }
    if not arm.real:
        nodes["simulated_arm"] = {}
    if arm.real or options.ask:
        nodes["console"] = console | {
            "rig": robot.name,
            "ros2_control": not arm.bus,
            "pauses": False,
        }
    return Graph(
        nodes={n: membership(nodes) | options.parameters_for(n) | own for n, own in nodes.items()},
        executables={"recorder": "motion_recorder"},
        namespace=namespace,
        folder=folder,
        environment=node_environment() | environment,
        remappings=[("/clock", "clock")] if own_clock else [],
        graces=dict.fromkeys(nodes, _PARKS_WITHIN) | {"recorder": RECORDER_GRACE},
        drives_controller=not arm.bus,
        notes=setup.notes,
    )


def _for_the_nodes(options: RecordOptions) -> RecordOptions:
    """They run in another folder, so each file gets its full path."""
    files = {name: getattr(options, name) for name in ("model", "motion", "robot", "world")}
    for name, given in files.items():
        if given and (name != "robot" or given not in paths.bundled_rigs()):
            files[name] = str(paths.user_path(given).absolute())
    return with_table_height(replace(options, **files))


def _with_device(options: RecordOptions, robot: RobotConfig) -> RecordOptions:
    """Checks the servos' mapping, and points an emulated run away from any real port."""
    if not options.arm.bus:
        return replace(options, controller=robot.hardware.controller)
    if not options.arm.real:
        bench.device_kind(robot)
        emulated = bench.prepare(robot, scratch_folder())
        return replace(options, overrides=(*options.overrides, *emulated))
    if not robot.hardware.port:
        raise InputError("name the arm's serial port with 'port'. `simreal doctor` lists the ports")
    mapping.load_mappings(robot)
    return replace(options, port=os.path.abspath(robot.hardware.port))


def _real_network(options: RecordOptions, controller: str, held: ExitStack) -> dict[str, str]:
    """A servo arm stays on loopback. A controller may be on another computer."""
    environment = {} if options.domain is None else {"ROS_DOMAIN_ID": str(options.domain)}
    domain = (os.environ | environment).get("ROS_DOMAIN_ID", "")
    if not options.arm.bus:
        if not (lock := isolation.try_claim(f"arm{domain}", controller)):
            raise InputError(f"another run drives {controller}: stop that first")
        held.enter_context(lock)
    local = (options.arm.bus or options.domain is not None) and not options.network
    return environment | (isolation.LOOPBACK if local else {})


def _with_world(options: RecordOptions, robot: RobotConfig, folder: RunFolder) -> RecordOptions:
    """Writes an altered arm into the run's folder. Of the nodes, only the simulated arm is told."""
    if options.backend == "gazebo":
        bindings.release()
    if options.world:
        model_files.format_of(paths.user_path(options.world))
    if options.alter is None:
        return options
    if model_files.format_of(paths.user_path(options.model)) != model_files.URDF:
        raise InputError("'alter' needs a URDF: give a changed copy of an MJCF as the 'world'")
    if is_taken(file := folder.path / WORLD):
        raise InputError(f"{file} already exists, and is not overwritten: choose another folder")
    # An emulated servo has the friction of its own gears.
    write_file(file, stand_ins.altered(robot, options.alter, rubs=not options.arm.bus).encode())
    return replace(options, world=str(file))
