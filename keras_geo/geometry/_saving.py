"""The stored form of a geometry: plain JSON that holds its wirings, and never a recipe."""

from itertools import pairwise
from typing import Any

import numpy as np

from keras_geo._checks import check_count
from keras_geo._formats import Config, array_from_config, array_to_config, check_intact
from keras_geo.geometry._arranged import Arranged
from keras_geo.geometry._base import Geometry, Product, Sum, TargetUse, placed_at
from keras_geo.geometry._channels import Channels
from keras_geo.geometry._cover import Cover
from keras_geo.geometry._graph import Graph, Network
from keras_geo.geometry._groups import Groups
from keras_geo.geometry._klein import KleinBottle
from keras_geo.geometry._lattices import Circle, Grid, Line
from keras_geo.geometry._metric import Mesh, MetricSpace, Points, Spatial, Sphere
from keras_geo.geometry._storage import wiring_from_config, wiring_to_config
from keras_geo.geometry._uneven import UnevenLine

_UNLIKE = "The parts of a stored geometry differ in size"
# The tags are stored, so they outlast any class's name.
_KINDS: dict[str, Any] = {
    "line": Line,
    "circle": Circle,
    "uneven_line": UnevenLine,
    "channels": Channels,
    "product": Product,
    "sum": Sum,
    "grid": Grid,
    "found_lattice": Arranged,
    "cover": Cover,
    "groups": Groups,
    "coarse_graph": Network,
    "graph": Graph,
    "nearest": Spatial,
    "points": Points,
    "sphere": Sphere,
    "metric_space": MetricSpace,
    "mesh": Mesh,
    "klein_bottle": KleinBottle,
}


def is_storable(geometry: Geometry | None) -> bool:
    """Whether this and its parts are keras_geo's own geometries."""
    is_own = type(geometry) in _KINDS.values()
    return geometry is not None and is_own and all(map(is_storable, geometry._operands))


def geometry_to_config(geometry: Geometry) -> Config:
    kind = next((tag for tag, own in _KINDS.items() if own is type(geometry)), None)
    if kind is None:
        raise TypeError(
            f"A {type(geometry).__name__} is not one of keras_geo's own geometries, so a file "
            "cannot hold it. Make a `Graph` from its neighbours, or save the Keras model instead."
        )
    return {
        "kind": kind,
        "feature_names": geometry.feature_names,
        "coords": None if geometry.coords is None else array_to_config(geometry.coords),
        "target_use": list(geometry.target_use),
        **_state(geometry),
    }


def geometry_from_config(config: Config) -> Geometry:
    kind = _KINDS[config["kind"]]
    geometry = kind.__new__(kind)
    _restore(geometry, config, config["feature_names"] and tuple(config["feature_names"]))
    names = geometry.feature_names
    check_intact(names is None or (len(names),) == geometry.input_shape, _UNLIKE)
    if config["coords"] is not None:
        placed_at(geometry, array_from_config(config["coords"]).reshape(geometry.num_nodes, -1))
    rows, shaped = config["target_use"]
    if check_count("target_use", rows, minimum=0):
        geometry._target_use = TargetUse(rows, bool(shaped))
    return geometry


def _state(geometry: Geometry) -> Config:
    match geometry:
        case Line() | Circle():
            return {"n": geometry.num_nodes, "radius": geometry.radius}
        case Channels():
            return {"n": geometry.num_nodes}
        case Sum():
            return {"blocks": list(map(geometry_to_config, geometry.blocks))}
        case UnevenLine():
            return {
                "order": array_to_config(geometry._order),
                "ends": array_to_config(geometry._ends),
            }
        case Arranged():
            lattice, membership = geometry.lattice, wiring_to_config(geometry.membership)
            return {
                "lattice": geometry_to_config(lattice),
                "membership": membership,
                "agreement": geometry.agreement,
            }
        case Cover():
            return {
                "memberships": list(map(wiring_to_config, geometry._memberships)),
                "poolings": list(map(wiring_to_config, geometry._poolings)),
                "node_names": geometry._node_names,
                "signs": list(map(array_to_config, geometry._signs)),
            }
        case Network():
            state = {
                "links": wiring_to_config(geometry._links),
                "sizes": array_to_config(geometry._sizes),
            }
            if isinstance(geometry, KleinBottle):
                state["filters"] = array_to_config(np.array([geometry._angles, geometry._phases]))
            return {**state, "hops": geometry._hops}
    return {"factors": list(map(geometry_to_config, geometry.factors))}


def _restore(geometry: Geometry, config: Config, names: tuple[str, ...] | None) -> None:
    """Runs the constructor that takes the geometry's state, and so its checks."""
    match geometry:
        case Line() | Circle():
            type(geometry).__init__(geometry, config["n"], radius=config["radius"])
        case Channels():
            Channels.__init__(geometry, config["n"])
        case Sum():
            check_intact(len(config["blocks"]) > 1, "A stored sum lacks its blocks")
            Sum.__init__(geometry, *map(geometry_from_config, config["blocks"]))
        case UnevenLine():
            order, ends = (
                array_from_config(config[key]).astype(np.intp) for key in ("order", "ends")
            )
            places = np.arange(len(order))
            in_reach = ends.shape == places.shape and np.all((places <= ends) & (ends < len(ends)))
            in_order = np.array_equal(np.sort(order), places) and np.all(np.diff(ends) >= 0)
            check_intact(in_reach and in_order, "The places of a stored line are out of order")
            UnevenLine.__init__(geometry, order, ends)
        case Arranged():
            lattice = geometry_from_config(config["lattice"])
            membership = wiring_from_config(config["membership"])
            check_intact(membership.shape[1] == lattice.num_nodes, _UNLIKE)
            Arranged.__init__(geometry, lattice, membership, config["agreement"], names)
        case Cover():
            levels, poolings = (
                list(map(wiring_from_config, config[key])) for key in ("memberships", "poolings")
            )
            sizes = [level.shape[1] for level in levels]
            check_intact(len({level.shape[0] for level in levels}) == 1, _UNLIKE)
            check_intact([pooling.shape for pooling in poolings] == list(pairwise(sizes)), _UNLIKE)
            check_intact(list(map(len, config["node_names"])) in ([], sizes), _UNLIKE)
            signs = list(map(array_from_config, config.get("signs", ())))
            edges = [(level.num_edges,) for level in levels]
            check_intact([level.shape for level in signs] in ([], edges), _UNLIKE)
            Cover.__init__(geometry, levels, poolings, names, config["node_names"], signs)
        case Network():
            links = wiring_from_config(config["links"]).to_scipy()
            merged = array_from_config(config["sizes"]).astype(np.float64)
            check_intact(links.shape == merged.shape * 2 and np.all(merged >= 1), _UNLIKE)
            check_intact(config["hops"] < 2**63, "A stored graph has too many hops")
            Network.__init__(
                geometry, links, hops=config["hops"], feature_names=names, sizes=merged
            )
            if isinstance(geometry, KleinBottle):
                geometry._angles, geometry._phases = array_from_config(config["filters"])
        case Product():
            Product.__init__(geometry, *map(geometry_from_config, config["factors"]))
