"""What one open page is sent: the motion every time, and the status when it has changed."""

import json
from dataclasses import asdict

from simreal_ros.config.documents import Document
from simreal_ros.dashboard import guidance, solids
from simreal_ros.dashboard.monitor import RunMonitor
from simreal_ros.dashboard.status import RunStatus

_UNSEEN_AFTER = 1.0  # s


class Feed:
    def __init__(self, monitor: RunMonitor) -> None:
        self._monitor = monitor
        self._sent: Document = {}

    def next_frame(self) -> str:
        monitor = self._monitor
        # The time is read first, so that the status is at least as new.
        now, status, joints, box = monitor.time, monitor.status, monitor.joints, monitor.box
        changed = {key: value for key, value in _shown(status).items() if self._is_new(key, value)}
        self._sent |= changed
        frame = {
            "time": now,
            "status": changed,
            "joints": None if joints is None else solids.frames(monitor.rig, joints),
            "box": box and [round(float(value), 4) for value in box[0]],
            "box_seen": bool(box and now - box[1] < _UNSEEN_AFTER),
        }
        return json.dumps(frame, default=asdict)

    def _is_new(self, key: str, value: object) -> bool:
        return key not in self._sent or self._sent[key] != value


def _shown(status: RunStatus) -> Document:
    return vars(status) | {
        "offered": sorted(status.offered),
        "tally": {"hits": status.tally.hits, "apart": status.tally.apart},
        "guidance": guidance.guide(status)._asdict(),
        "captions": guidance.captions(status),
    }
