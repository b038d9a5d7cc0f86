"""The stored form of a geometry: plain JSON that holds its wirings, and never a recipe."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_geo._checks import check_size
from keras_geo._packing import pack, unpack
from keras_geo.geometry._arranged import Arranged
from keras_geo.geometry._base import Geometry, Product, learned_with, placed_at
from keras_geo.geometry._cover import Cover
from keras_geo.geometry._graph import Graph, Network
from keras_geo.geometry._groups import Groups
from keras_geo.geometry._klein import KleinBottle
from keras_geo.geometry._lattices import Circle, Grid, Line
from keras_geo.geometry._metric import Mesh, MetricSpace, Points, Spatial, Sphere
from keras_geo.geometry._storage import wiring_from_config, wiring_to_config
from keras_geo.geometry._uneven import UnevenLine

Config = dict[str, Any]

_KINDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(Line, Circle, UnevenLine, Product, Grid, Arranged, Cover, Groups),
        *(Network, Graph, Spatial, Points, Sphere, MetricSpace, Mesh, KleinBottle),
    )
}


def geometry_to_config(geometry: Geometry) -> Config:
    kind = type(geometry).__name__
    if _KINDS.get(kind) is not type(geometry):
        raise TypeError(
            f"A {kind} is not one of keras_geo's own geometries, so a file cannot hold it. "
            "Make a `Graph` from its neighbours, or save the Keras model instead."
        )
    return {
        "kind": kind,
        "names": geometry.feature_names,
        "coords": None if geometry.coords is None else _write(geometry.coords),
        "saw_labels": geometry.saw_labels,
        **_state(geometry),
    }


def geometry_from_config(config: Config) -> Geometry:
    kind = _KINDS[config["kind"]]
    geometry = kind.__new__(kind)
    _restore(geometry, config, config["names"] and tuple(config["names"]))
    if config["coords"] is not None:
        placed_at(geometry, _read(config["coords"]).reshape(geometry.num_nodes, -1))
    return learned_with(geometry, config["saw_labels"] or None)


def _state(geometry: Geometry) -> Config:
    match geometry:
        case Line() | Circle():
            return {"n": geometry.num_nodes, "radius": geometry.radius}
        case UnevenLine():
            return {"order": _write(geometry._order), "ends": _write(geometry._ends)}
        case Arranged():
            lattice, membership = geometry.lattice, wiring_to_config(geometry.membership)
            return {
                "lattice": geometry_to_config(lattice),
                "membership": membership,
                "fit": geometry.fit,
            }
        case Cover():
            return {
                "memberships": list(map(wiring_to_config, geometry._memberships)),
                "poolings": list(map(wiring_to_config, geometry._poolings)),
                "node_names": geometry._node_names,
            }
        case Network():
            state = {"links": wiring_to_config(geometry._links), "sizes": _write(geometry._sizes)}
            if isinstance(geometry, KleinBottle):
                state["filters"] = _write(np.array([geometry._angles, geometry._phases]))
            return {**state, "hops": geometry._hops}
    return {"factors": list(map(geometry_to_config, geometry.factors))}


def _restore(geometry: Geometry, config: Config, names: tuple[str, ...] | None) -> None:
    """Runs the constructor that takes the geometry's state, and so its checks."""
    match geometry:
        case Line() | Circle():
            type(geometry).__init__(geometry, config["n"], radius=config["radius"])
        case UnevenLine():
            order, ends = (_read(config[key]).astype(np.intp) for key in ("order", "ends"))
            UnevenLine.__init__(geometry, order, ends)
        case Arranged():
            lattice = geometry_from_config(config["lattice"])
            membership = wiring_from_config(config["membership"])
            Arranged.__init__(geometry, lattice, membership, config["fit"], names)
        case Cover():
            levels, poolings = (
                list(map(wiring_from_config, config[key])) for key in ("memberships", "poolings")
            )
            Cover.__init__(geometry, levels, poolings, names, config["node_names"])
        case Network():
            links, sizes = wiring_from_config(config["links"]).to_scipy(), _read(config["sizes"])
            Network.__init__(geometry, links, hops=config["hops"], feature_names=names, sizes=sizes)
            if isinstance(geometry, KleinBottle):
                geometry._angles, geometry._phases = _read(config["filters"])
        case Product():
            Product.__init__(geometry, *map(geometry_from_config, config["factors"]))


def _write(values: NDArray) -> Config:
    return {"shape": list(values.shape), "values": pack(values, "<f8")}


def _read(config: Config) -> NDArray[np.float64]:
    count = int(np.prod(config["shape"], dtype=float))
    check_size("A stored table", edges=count)
    return unpack(config["values"], "<f8", count).reshape(config["shape"])
