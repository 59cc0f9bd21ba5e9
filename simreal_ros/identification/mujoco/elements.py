"""Which element of an MJCF's files each part of the compiled model came from."""

from collections.abc import Iterator

import mujoco

from simreal_ros.sim.models.files import ModelFiles
from simreal_ros.sim.models.markup import Node


class Elements:
    """Each is by id. MuJoCo numbers bodies depth first, and what they hold in the file's order."""

    def __init__(self, files: ModelFiles, spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
        self.files, self.spec, self.model = files, spec, model
        worlds = list(files.children(files.root, "worldbody"))
        nodes = [body for world in worlds for body in self._bodies_in(world)]
        # Bodies that the compiler has fused into their parents leave only names to go by.
        in_order = len(nodes) == model.nbody - 1
        named = {node.name: node for node in nodes if node.name}
        self.bodies: dict[int, Node] = {}
        self.geoms = self._within(worlds, 0, model.body_geomnum[0], "geom")
        self.joints: dict[int, Node] = {}
        for body in map(model.body, range(1, model.nbody)):
            if node := named.get(body.name) or (in_order and nodes[body.id - 1]):
                self.bodies[body.id] = node
                self.geoms |= self._within([node], body.geomadr[0], body.geomnum[0], "geom")
                self.joints |= self._within(
                    [node], body.jntadr[0], body.jntnum[0], "joint", "freejoint"
                )
        sections = list(files.children(files.root, "actuator"))
        self.actuators = dict(enumerate(one for part in sections for one in self._all_in(part)))

    def _bodies_in(self, parent: Node) -> Iterator[Node]:
        for body in self.files.children(parent, "body"):
            yield body
            yield from self._bodies_in(body)

    def _all_in(self, section: Node) -> Iterator[Node]:
        for child in section.children:
            if child in self.files.included:
                yield from self._all_in(self.files.documents[self.files.included[child]].root)
            else:
                yield child

    def _within(self, bodies: list[Node], first: int, count: int, *tags: str) -> dict[int, Node]:
        nodes = [node for body in bodies for node in self.files.children(body, *tags)]
        if len(nodes) != count:  # the compiler discarded visual geoms
            names = {self.model.geom(first + k).name: first + k for k in range(count)}
            return {names[node.name]: node for node in nodes if node.name and node.name in names}
        return dict(enumerate(nodes, int(first)))
