"""Every topic of the graph, with its type and quality of service."""

from dataclasses import dataclass
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PointStamped, PoseStamped
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, JointState
from std_msgs.msg import Float64, Header, String
from trajectory_msgs.msg import JointTrajectory
from visualization_msgs.msg import MarkerArray


@dataclass(frozen=True)
class Topic:
    """A reliable topic. A latched one gives its last ``depth`` messages to whoever comes late."""

    name: str
    type: Any
    depth: int = 10
    latched: bool = False

    def qos(self) -> QoSProfile:
        """A new profile, which the caller may change."""
        durability = DurabilityPolicy.TRANSIENT_LOCAL if self.latched else DurabilityPolicy.VOLATILE
        return QoSProfile(depth=self.depth, durability=durability)


# A simulator that runs ahead of real time sends a whole push at once.
_BURST = 2000

# Nothing that makes the arm move is latched: a restarted node must not strike again.
TARGET = Topic("target", PointStamped)
TRAJECTORY = Topic("joint_trajectory", JointTrajectory)
BEGAN = Topic("joint_trajectory/began", Header)
GOAL = Topic("box/goal", PoseStamped)
STRIKE = Topic("strike", DiagnosticArray)
JOINTS = Topic("joint_states", JointState, _BURST)
POSE = Topic("box/pose", PoseStamped, _BURST)
# A restarted calibrator rebuilds its estimate from the latched pushes.
PUSH = Topic("push", DiagnosticArray, 400, latched=True)
FRICTION = Topic("friction", Float64, 1, latched=True)
CALIBRATION = Topic("calibration", DiagnosticArray, 1, latched=True)
PARAMETERS = Topic("identifier/parameters", DiagnosticArray, 1, latched=True)

# The order of a trial: put the box back for trial N; it is back; trial N is on the disk.
RESET = Topic("reset", DiagnosticArray, 1, latched=True)
READY = Topic("ready", DiagnosticArray, 1, latched=True)
RECORDED = Topic("recorded", DiagnosticArray, 1, latched=True)

IMAGE = Topic("camera/image_raw", Image, 8)
COMPRESSED_IMAGE = Topic("camera/image_raw/compressed", CompressedImage, 8)
PREVIEW = Topic("camera/preview/compressed", CompressedImage, 1)
CONFIDENCE = Topic("box/confidence", Float64)
SYSTEMATIC_ERROR = Topic("box/systematic_error", Float64, 1, latched=True)
CAMERA_INFO = Topic("camera/camera_info", CameraInfo, 1)

# Between the driver and the operator.
EXECUTED = Topic("executed", DiagnosticArray)
ARM_STATE = Topic("arm/state", String, 1, latched=True)
PROMPT = Topic("prompt", String, 5, latched=True)
FETCH = Topic("fetch", DiagnosticArray)
CALL = Topic("call", DiagnosticArray)
READING = Topic("reading", String)
STOP_ALL = Topic("/simreal_ros/stop_all", String)  # between the consoles of the launcher it names
MISHAP = Topic("world/mishap", String)

# Of `simreal record`. A simulated arm waits for each node to say on ``heard`` how far it has got.
PLAYING = Topic("playing", DiagnosticArray)
JOINT_COMMANDS = Topic("joint_commands", JointState, _BURST)
SENT = Topic("arm/joint_trajectory", JointTrajectory)  # a copy of what the controller got
HEARD = Topic("heard", Header)

# With the user's own task: a ticket asks for a trial, and comes back with its result.
TASK_RESET = Topic("trial/reset", String)
TASK_RESULT = Topic("trial/result", String, 100)
TASK_LOG = Topic("trial/log", DiagnosticArray)
TASK_SETUP = Topic("trial/setup", DiagnosticArray)  # only in the bag

RUN = Topic("run", String, 1, latched=True)
WORLD = Topic("world", String, 1, latched=True)
MARKERS = Topic("markers", MarkerArray, 1, latched=True)
DIAGNOSTICS = Topic("/diagnostics", DiagnosticArray, 50)
CLOCK = Topic("/clock", Clock, 1)
