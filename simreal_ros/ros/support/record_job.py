"""The driver's job under ``simreal record``: one table, and no motion from any topic."""

from simreal_ros.common.errors import InputError
from simreal_ros.drivers.guard import Guard, State
from simreal_ros.drivers.playback.options import RecordOptions
from simreal_ros.drivers.playback.setup import PlaybackSetup
from simreal_ros.drivers.servo.arm import ServoArm
from simreal_ros.ros.support import messages, topics
from simreal_ros.ros.support.driver_job import DriverJob
from simreal_ros.ros.support.node import GraphNode


class RecordJob(DriverJob):
    """Checks the motion anew, plays each pass on its go, and publishes what the arm was sent."""

    def __init__(self, node: GraphNode) -> None:
        options = node.declare_options(RecordOptions)
        setup, self._backend = PlaybackSetup(options), options.arm
        self._task = setup.task()
        super().__init__(node, setup.robot, by_controller=not self._backend.bus)
        self.guard = Guard(setup.robot, self.arm, self._task)
        self._playing = node.advertise(topics.PLAYING)
        self._commands = None if self.link else node.advertise(topics.JOINT_COMMANDS)
        self._heard = node.advertise(topics.HEARD) if self.link and not self._backend.real else None
        if self.link and self._backend.real:
            # A recorder on the controller's own topic would pass for the controller.
            self.link.on_send = node.advertise(topics.SENT).publish
        elif self.link:
            self.link.known_joints = setup.robot.chain.names  # a gripper's too

    def check_before_connecting(self) -> None:
        if self._backend.bus and not (self._backend.real or self.is_emulated):
            raise InputError(f"no emulator is behind the port '{self.robot.hardware.port}'")

    def limitations(self) -> list[str]:
        return super().limitations() if self._backend.real else []

    def cycled(self, stamp: int) -> None:
        if self.guard.state is State.READY:
            try:
                self.guard.play(self._task.trajectory, self.time(), at_once=False)
            except InputError as error:
                self.guard.stop(f"the motion was refused: {error}")
        angles = self.arm.set_points(self.time()) if isinstance(self.arm, ServoArm) else None
        if self._commands and angles is not None:
            self._commands.publish(messages.joint_state(stamp, self.robot.chain.names, angles))
        if self._heard:
            self._heard.publish(messages.header(stamp, "driver"))

    def announce(self) -> None:
        while self._task.events:
            self._playing.publish(
                messages.from_record(self._task.events.popleft(), self.node.now())
            )
