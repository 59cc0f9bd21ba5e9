"""A URDF's collision shapes, each as its convex hull."""

import itertools
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.errors import InputError
from simreal_ros.robot import urdf

Locator = Callable[[str], Path]  # from a mesh's address to its file

_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_AROUND = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_RIMS = np.array([(np.cos(a), np.sin(a), end) for a in _AROUND for end in (-0.5, 0.5)])
_SPHERE = np.array(
    [
        (np.cos(a) * np.cos(up), np.sin(a) * np.cos(up), np.sin(up))
        for a in _AROUND
        for up in np.linspace(-np.pi / 2, np.pi / 2, 9)
    ]
)


class UnreadMesh(InputError):
    """``missing`` says that the file was not found, rather than not understood."""

    def __init__(self, reason: str, missing: bool) -> None:
        super().__init__(reason)
        self.missing = missing


def balls(collision: Element, locate: Locator) -> Floats:
    """Balls, mostly mere points, that have the shape's convex hull. A row is x, y, z and radius."""
    points, radius = np.zeros((1, 3)), 0.0

    def size(kind: str, key: str, count: int = 1, default: str = "") -> Floats:
        return urdf.numbers(collision, f"geometry/{kind}", key, default, count)

    if collision.find("geometry/box") is not None:
        points = _CORNERS * size("box", "size", 3)
    elif collision.find("geometry/cylinder") is not None:
        points = _RIMS * np.r_[size("cylinder", "radius").repeat(2), size("cylinder", "length")]
    elif collision.find("geometry/sphere") is not None:
        radius = float(size("sphere", "radius")[0])
    elif (mesh := collision.find("geometry/mesh")) is not None:
        points = _mesh(mesh.get("filename", ""), locate) * size("mesh", "scale", 3, "1 1 1")
    origin = urdf.origin_of(collision)
    return np.column_stack([points @ origin[:3, :3].T + origin[:3, 3], [radius] * len(points)])


def surface(centres: Floats, radii: Floats) -> Floats:
    """Points that outline one shape's balls. Those of a sphere include its ends along each axis."""
    return np.asarray(centres + radii[0] * _SPHERE) if radii.any() else centres


def _mesh(address: str, locate: Locator) -> Floats:
    try:
        file = locate(address).absolute()
        return _hull(file, file.stat().st_mtime_ns)
    except InputError as error:
        raise UnreadMesh(str(error), missing=True) from error
    except OSError as error:
        reason = f"{error.filename}: {error.strerror}. Put the file there, or mend the URDF's path"
        raise UnreadMesh(reason, missing=True) from error
    except ValueError as error:
        reason = f"{address} is not a solid in binary STL or OBJ. Convert it to one of those"
        raise UnreadMesh(reason, missing=False) from error


@lru_cache(maxsize=64)
def _hull(file: Path, _modified: int) -> Floats:
    import mujoco  # these are slow to import
    from scipy.spatial import ConvexHull
    from scipy.spatial.transform import Rotation

    spec = mujoco.MjSpec()
    spec.add_mesh(name="mesh", file=str(file))
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="mesh")
    model = spec.compile()  # which moves the vertices to their principal axes
    turn = Rotation.from_quat(np.roll(model.mesh_quat[0], -1))
    vertices = turn.apply(model.mesh_vert.astype(float)) + model.mesh_pos[0]
    return np.asarray(vertices[ConvexHull(vertices).vertices])
