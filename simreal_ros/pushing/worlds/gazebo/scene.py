"""The Gazebo backend: gz-sim steps inside this process, and the arm strikes the box by contact."""

import math
import tempfile
from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.engines.gazebo import bindings
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.pushing.worlds import workbench
from simreal_ros.pushing.worlds.gazebo import world_file
from simreal_ros.pushing.worlds.gazebo.world_file import ARM, BOX, STEP_NS
from simreal_ros.pushing.worlds.scene import Scene, SceneState, View
from simreal_ros.pushing.worlds.world import World
from simreal_ros.robot.trajectory import Trajectory

if TYPE_CHECKING:  # OpenCV is slow to import, and needed only with a camera
    from simreal_ros.camera.frames import Image

# Each joint is a velocity servo, bounded by the URDF's effort, under a position loop of this gain.
_POSITION_GAIN = 20.0  # 1/s
_REST_SPEED = 1e-4  # m/s


class GazeboScene(Scene):
    """The rig's arm and box in gz-sim, in the world that ``world_file`` writes."""

    arm_name, box_name, step_ns = ARM, BOX, STEP_NS

    def __init__(self, rig: Rig, world: World, home: Floats, view: View) -> None:
        self._sim, self._math = bindings.load()
        self._camera = None
        if view.camera:
            # OpenCV is slow to import.
            from simreal_ros.pushing.worlds.gazebo.camera import GazeboCamera

            self._camera = GazeboCamera(rig, world, view.seed, view.box_marker)
        self.intrinsics = self._camera.intrinsics if self._camera else None
        self._time_ns = 0
        self._zero_errors = workbench.zero_errors(rig, world)
        self._rig, self._home, self._window = rig, home + self._zero_errors, view.window
        self._steps = max(1, round(1e9 / world.frame_rate / self.step_ns))
        self.frame_period_ns = self._steps * self.step_ns
        self._joints: list[Any] = []
        self._starting = False
        self._upright: tuple[float, ...] = ()
        self._state = SceneState(home, np.zeros_like(home), PlanarPose(0.0), False)
        self.reset(PlanarPose(0.0))

        with (
            tempfile.TemporaryDirectory(prefix="simreal-") as folder,
            bindings.own_signal_handlers(),
        ):
            path = self._write_world(world, view, Path(folder))
            self._fixture = self._sim.TestFixture(str(path))
            self._fixture.on_pre_update(self._before_step)
            self._fixture.finalize()
            self._server = self._fixture.server()
            self._server.run(True, 1, False)
        if len(self._joints) != len(rig.chain.names):
            raise InputError(
                "Gazebo could not load the arm; its own errors are above. "
                "Every moving link of the URDF needs an <inertial>"
            )

    @staticmethod
    def check(world: World) -> None:
        world.refuse(
            ("drag", "gain", "gain_drop", "patch"),
            "is for the builtin backend: Gazebo has its own physics",
        )
        world.refuse(["supply"], "is not for Gazebo, whose servos have the URDF's limits")
        world.refuse(["restitution"], "is not for Gazebo, whose contacts do not bounce")
        world.refuse(["stamp_offset"], "is for the emulator: Gazebo's stamps are exact")
        world_file.check(world)
        bindings.release()

    def reset(self, box: PlanarPose) -> None:
        self._placement: PlanarPose | None = box
        # The joints' positions and velocities for each physics step to come. The last ones hold.
        self._references = deque([(self._home.tolist(), [0.0] * len(self._home))])

    def follow(self, motion: Trajectory, rng: np.random.Generator) -> float:
        step = self.step_ns * 1e-9
        positions = motion.sample(step * np.arange(math.ceil(motion.duration / step) + 2))[0]
        positions = positions + self._zero_errors
        rates = np.diff(positions, axis=0) / step
        self._references = deque(zip(positions[:-1].tolist(), rates.tolist(), strict=True))
        self._starting = True
        return motion.duration

    def step(self) -> SceneState:
        self._server.run(True, self._steps, False)
        return self._state

    def idle(self) -> None:
        if self._window or self._camera:  # they are served only while the server runs
            self.step()

    def images(self) -> list[tuple[int, "Image"]]:
        taken = self._camera.take() if self._camera else []
        return [(self._time_ns - stamp, image) for stamp, image in taken]

    def close(self) -> None:
        if self._camera:
            self._camera.close()
        with bindings.own_signal_handlers():
            del self._server, self._fixture

    def _write_world(self, world: World, view: View, folder: Path) -> Path:
        return world_file.write(self._rig, world, folder, view.window, view.camera, view.box_marker)

    def _before_step(self, info: Any, ecm: Any) -> None:
        """Gazebo's callback before each physics step."""
        if not self._joints and not self._find_entities(ecm):
            return
        if self._placement is not None:
            self._put_back(ecm, self._placement)
            return
        if self._starting:
            self._starting = False
            self._begin_motion(ecm)
        references = self._references
        self._command(ecm, *(references.popleft() if len(references) > 1 else references[0]))
        if (info.iterations - 1) % self._steps == 0:  # the last step of a frame
            self._state, self._time_ns = self._read(ecm), info.iterations * self.step_ns

    def _begin_motion(self, ecm: Any) -> None:
        """Turn the ground's rotor back, so that the wait before a push does not change it."""
        sim = self._sim
        floor = sim.Model(sim.World(sim.world_entity(ecm)).model_by_name(ecm, world_file.GROUND))
        sim.Joint(floor.joint_by_name(ecm, world_file.ROTOR_JOINT)).reset_position(ecm, [0.0])

    def _command(self, ecm: Any, goals: list[float], rates: list[float]) -> None:
        for joint, goal, rate in zip(self._joints, goals, rates, strict=True):
            joint.set_velocity(ecm, [rate + _POSITION_GAIN * (goal - joint.position(ecm)[0])])

    def _find_entities(self, ecm: Any) -> bool:
        sim = self._sim
        world = sim.World(sim.world_entity(ecm))
        arm = sim.Model(world.model_by_name(ecm, self.arm_name))
        joints = [sim.Joint(arm.joint_by_name(ecm, name)) for name in self._rig.chain.names]
        if not all(joint.valid(ecm) for joint in joints):
            return False
        for joint in joints:
            joint.enable_position_check(ecm, True)
            joint.enable_velocity_check(ecm, True)
        self._joints = joints
        self._box = sim.Model(world.model_by_name(ecm, self.box_name))
        self._box_link = sim.Link(self._box.canonical_link(ecm))
        self._box_link.enable_velocity_checks(ecm, True)  # also keeps its world pose up to date
        return True

    def _put_back(self, ecm: Any, box: PlanarPose) -> None:
        self._placement = None
        self._put_box(ecm, box)
        for joint, position in zip(self._joints, self._home.tolist(), strict=True):
            joint.reset_position(ecm, [position])
            joint.reset_velocity(ecm, [0.0])
            joint.set_velocity(ecm, [0.0])

    def _put_box(self, ecm: Any, box: PlanarPose) -> None:
        height = self._rig.box.size[2] / 2
        self._box.set_world_pose_cmd(ecm, self._math.Pose3d(box.x, box.y, height, 0, 0, box.yaw))

    def _box_pose(self, ecm: Any) -> PlanarPose:
        pose = self._box_link.world_pose(ecm)
        return PlanarPose(pose.x(), pose.y(), pose.yaw())

    def _box_lean(self, ecm: Any) -> float:
        """The angle from how the box first stood, since any of its axes may be the upright one."""
        pose = self._box_link.world_pose(ecm)
        roll, pitch = pose.roll(), pose.pitch()
        up = -math.sin(pitch), math.sin(roll) * math.cos(pitch), math.cos(roll) * math.cos(pitch)
        self._upright = self._upright or up
        return 2 * math.asin(min(math.dist(up, self._upright) / 2, 1.0))

    def _read(self, ecm: Any) -> SceneState:
        box = self._box_pose(ecm)
        # Gazebo leaves a link's last velocity standing once its pose stops changing.
        moved = math.dist(box[:2], self._state.box[:2])
        return SceneState(
            np.array([joint.position(ecm)[0] for joint in self._joints]) - self._zero_errors,
            np.array([joint.velocity(ecm)[0] for joint in self._joints]),
            box,
            moved > _REST_SPEED * self.frame_period_ns * 1e-9,
            self._box_lean(ecm),
        )
