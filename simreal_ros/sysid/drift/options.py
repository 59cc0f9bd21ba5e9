"""The options of a watch: its flags, its launch arguments and its node's parameters."""

from dataclasses import dataclass

from simreal_ros.common.options import EVERY_NODE, PageOptions, option

NODE = "identifier"
_OWN = (NODE,)


@dataclass(frozen=True)
class WatchOptions(PageOptions):
    """What to watch, and where to write."""

    peer_timeout: int = option(  # a refit on a busy computer may take long, and nothing moves by it
        60, "Seconds of a node's silence that end it.", limits=(2, 86400), nodes=(EVERY_NODE,)
    )
    model: str = option(
        "", "The robot's model, or the folder of its correction.", flag="", nodes=_OWN
    )
    out: str = option(
        "",
        "The folder for each change's model and bag. By default none for a recording, and live a "
        "dated one in runs/.",
        metavar="FOLDER",
        nodes=_OWN,
    )
    keep: int = option(
        100, "For how many changes to write a folder.", limits=(0, 10**6), nodes=_OWN
    )
    namespace: str = option("", "The robot's ROS namespace.")
    topic: tuple[str, ...] = option(
        (), "A topic to read, where several could be meant.", metavar="NAME", nodes=_OWN
    )
    column: tuple[str, ...] = option(
        (), "A table's column to use, or a topic of commands.", metavar="NAME=HEADER", nodes=_OWN
    )
    match: tuple[str, ...] = option(
        (),
        "Which joint of the model a recorded one is. RECORDED= leaves it out.",
        metavar="RECORDED=MODEL",
        nodes=_OWN,
    )
    base: str = option(
        "", "Says that a robot with a free joint is held.", choices=("", "fixed"), nodes=_OWN
    )
    pd: tuple[str, ...] = option(
        (),
        "The gains of the PD loop that drives a <motor>. By default those logged, or the "
        "correction's.",
        metavar="[JOINT=]KP,KD",
        nodes=_OWN,
    )
    domain: int | None = option(
        None, "The robot's ROS domain. By default yours.", limits=(0, 232), argument=""
    )
