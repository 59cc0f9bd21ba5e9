"""An executor under which no busy topic can starve a service, such as ``arm/stop``."""

from rclpy.executors import SingleThreadedExecutor, TimeoutObject


class FairExecutor(SingleThreadedExecutor):  # type: ignore[misc]
    """Serves everything that is ready once, before it serves anything twice.

    rclpy does that only while the timeout stays the same. Given another, it starts its round again
    from the first subscription, and services come last. So the timeout is one object that changes.
    """

    def __init__(self) -> None:
        super().__init__()
        self._timeout = TimeoutObject(0.0)

    def spin_once(self, timeout_sec: float) -> None:
        """Serves one callback, if any is ready within ``timeout_sec``."""
        self._timeout.timeout = timeout_sec
        super().spin_once(self._timeout)
