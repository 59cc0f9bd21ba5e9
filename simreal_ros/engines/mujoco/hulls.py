"""Lets rollouts load a model's meshes as their convex hulls, which is all that MuJoCo collides.

Every candidate is compiled anew, and whole meshes would take longer over that than its rollouts do.
"""

import mujoco
import numpy as np

Hulls = dict[str, bytes]  # by the name of a mesh, a file in MuJoCo's MSH format

_FEW = 2000  # vertices in all, which cost too little to matter
_UNSEEN = 1e-3 * np.vstack([np.eye(3), np.zeros(3)])  # stands in for a mesh that nothing touches


def of(spec: mujoco.MjSpec, m: mujoco.MjModel) -> Hulls:
    """The hulls of a compiled spec's meshes, or none if masses or shapes depend on the meshes."""
    kinds = m.geom_type[m.geom_dataid >= 0]
    if m.nmeshvert < _FEW or (kinds == int(mujoco.mjtGeom.mjGEOM_SDF)).any():
        return {}
    found, lighter = {m.mesh(k).name: _hull(m, k) for k in range(m.nmesh)}, spec.copy()
    use(lighter, found)
    try:
        other = lighter.compile()
    except ValueError:
        return {}
    plain = m.geom_type != int(mujoco.mjtGeom.mjGEOM_MESH)
    pairs = [(getattr(m, f"body_{k}"), getattr(other, f"body_{k}")) for k in ("mass", "inertia")]
    pairs.append((m.geom_size[plain], other.geom_size[plain]))
    return found if all(np.allclose(*pair, rtol=1e-6, atol=0) for pair in pairs) else {}


def use(spec: mujoco.MjSpec, hulls: Hulls) -> None:
    """Puts the hulls in the meshes' place."""
    assets = {}
    for mesh in (mesh for mesh in spec.meshes if mesh.name in hulls and mesh.file):
        mesh.file, mesh.content_type = f"hull{hash(hulls[mesh.name]):x}.msh", ""
        mesh.scale, mesh.refpos, mesh.refquat = [1, 1, 1], [0, 0, 0], [1, 0, 0, 0]
        assets[mesh.file] = hulls[mesh.name]
    if assets:
        spec.assets = assets


def _hull(m: mujoco.MjModel, mesh: int) -> bytes:
    """In the frame that the mesh had before the compiler centred it."""
    vertices = _UNSEEN
    if (graph := m.mesh_graphadr[mesh]) >= 0:
        count, turn = m.mesh_graph[graph], np.empty(9)
        corners = m.mesh_vertadr[mesh] + m.mesh_graph[graph + 2 + count :][:count]
        mujoco.mju_quat2Mat(turn, m.mesh_quat[mesh])
        vertices = m.mesh_vert[corners] @ turn.reshape(3, 3).T + m.mesh_pos[mesh]
    return np.array([len(vertices), 0, 0, 0], "<i4").tobytes() + vertices.astype("<f4").tobytes()
