"""The view node: markers for RViz or Foxglove of the lane, box, target and predicted stop."""

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Pose, PoseStamped, Vector3
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from simreal_ros.common.documents import Document
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.estimation.steering import Span, StopRegion
from simreal_ros.pushing.records.push import Push, Strike
from simreal_ros.pushing.rig import LANE_FRAME
from simreal_ros.ros.support import box_messages, frames, messages, topics
from simreal_ros.ros.support.box_node import BoxNode

Colour = tuple[float, float, float, float]

_FLOOR, _BOX = (0.85, 0.83, 0.78, 1.0), (0.9, 0.5, 0.1, 1.0)
_GREEN, _BLUE, _RED = (0.1, 0.6, 0.35), (0.12, 0.37, 0.66), (0.8, 0.25, 0.12)
_LAYER = 0.002  # flat markers are stacked this far apart, so that they do not flicker


class ViewNode(BoxNode):
    """Publishes the whole scene on ``markers`` whenever any of it changes."""

    def __init__(self) -> None:
        super().__init__("view")
        self._estimate: Estimate | None = None
        self._publisher = self.advertise(topics.MARKERS)
        self._markers: dict[str, Marker] = {}
        lane = self.rig.lane
        self._patch("lane", (-0.3, lane.length), (-lane.width / 2, lane.width / 2), -1, _FLOOR)
        self._publish()

        newest_only = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        frames.listen_poses(self, self._on_pose, refused=frames.ignore, qos=newest_only)
        self.listen(topics.CALIBRATION, self._on_calibration)
        self.listen(topics.STRIKE, self._on_strike)
        self.listen(topics.PUSH, self._on_push)
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        return f"showing {', '.join(self._markers)}", {}

    def _on_pose(self, message: PoseStamped) -> None:
        if "box" not in self._markers or self._markers["box"].pose != message.pose:
            self._cube("box", message.pose, self.rig.box.size, _BOX)
            self._publish()

    def _on_calibration(self, message: DiagnosticArray) -> None:
        self._estimate = box_messages.to_estimate(message)[0]

    def _on_strike(self, message: DiagnosticArray) -> None:
        strike, rig = messages.to_record(Strike, message), self.rig
        if strike.target:
            target = StopRegion.of_target(strike.target, strike.target_y, rig.targets)
            self._patch("tolerance", target.along, target.across, 1, (*_GREEN, 0.4))
            self._patch("target", _thin(target.x), target.across, 2, (*_GREEN, 1.0))
        if self._estimate and (stop := StopRegion.predicted(strike, self._estimate, rig.lane)):
            self._patch("predicted_interval", stop.along, stop.across, 3, (*_BLUE, 0.35))
            self._patch("predicted_stop", _thin(stop.x), stop.across, 4, (*_BLUE, 1.0))
        self._publish()

    def _on_push(self, message: DiagnosticArray) -> None:
        push = messages.to_record(Push, message)
        if push.distance:
            colour = _RED if push.success is False else _GREEN
            x = push.stop.x if push.stop else push.start + push.distance
            yaw, size = push.yaw + (push.spin or 0.0), self.rig.box.size
            pose = box_messages.box_pose(0, x, push.sideways, size[2] / 2, yaw).pose
            self._cube("last_stop", pose, size, (*colour, 0.35))
            self._publish()

    def _patch(self, name: str, along: Span, across: Span, layer: int, colour: Colour) -> None:
        pose = box_messages.box_pose(0, sum(along) / 2, sum(across) / 2, layer * _LAYER / 2).pose
        length, width = (max(high - low, _LAYER) for low, high in (along, across))
        self._cube(name, pose, [length, width, _LAYER / 2], colour)

    def _cube(self, name: str, pose: Pose, size: list[float], colour: Colour) -> None:
        x, y, z = map(float, size)
        red, green, blue, alpha = colour
        self._markers[name] = Marker(
            header=messages.header(0, LANE_FRAME),
            ns=name,
            type=Marker.CUBE,
            pose=pose,
            scale=Vector3(x=x, y=y, z=z),
            color=ColorRGBA(r=red, g=green, b=blue, a=alpha),
        )

    def _publish(self) -> None:
        self._publisher.publish(MarkerArray(markers=list(self._markers.values())))


def _thin(middle: float) -> Span:
    return middle - 0.003, middle + 0.003


NODE = ViewNode
