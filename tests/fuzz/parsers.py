"""Each parser as a function of bytes, which may raise only a ValueError, and its seed inputs."""

import base64
import contextlib
import copy
import functools
import io
import json
import tempfile
import zipfile
import zlib
from pathlib import Path

import numpy as np

import keras_geo as kg
from keras_geo._formats import FORMAT_VERSION, pack
from keras_geo.geometry import geometry_to_config, wiring_from_config, wiring_to_config

_SCRATCH = tempfile.TemporaryDirectory()
_STORED = Path(__file__).parents[1] / "stored" / "format1"
_VALUES = [None, True, -1, 0, 1, 2, 3, 7, 10**12, 10**400, 0.5, np.nan, np.inf, "", "a", "line"]
_VALUES += [[], [0], [1, 1], [2, 3, 4], [[]], ["a", "a"], {}, {"version": FORMAT_VERSION}]
_NUMBERS = [0, 1, -1, 2, 5, 2**31 - 1, -(2**31), np.nan, np.inf, 0.5]


def description(data):
    kg.as_geometry(data.decode(errors="replace"))


def wiring(data):
    wiring_from_config(_edited(_configs()[1], data))


def geometry_archive(data):
    """Edits the JSON, since nearly every change to the bytes would only fail the checksum."""
    config = {"version": FORMAT_VERSION, "geometry": _edited(_configs()[0], data)}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("keras_geo.json", json.dumps(config))
    geometry = kg.load(_written(buffer.getvalue(), "a.kgeo"))
    if geometry.num_nodes < 1_000:
        geometry.neighbors(), geometry.coarsen(), repr(geometry)


def archive(data):
    kg.load(_written(data, "a.kgeo"))


def table(data):
    """The first byte chooses the options, and the second the file's ending."""
    bits, kind = data[:2].ljust(2, b"0")
    path = _written(data[2:], f"a.{('csv', 'csv', 'csv', 'ts', 'sif', 'gmt')[kind % 6]}")
    options = {
        "transpose": bool(bits & 1),
        "decimal": (None, None, ".", ",")[bits >> 1 & 3],
        "header": (None, None, True, False)[bits >> 3 & 3],
    }
    with contextlib.suppress(ValueError):
        kg.read_geometry(path, ["a", "b", "c"])
    for names in (["a", "b"], [str(900 + 2 * k) for k in range(8)]):
        with contextlib.suppress(ValueError):
            list(kg.stream_data(path, names, **options))
    target, labels = "y" if bits & 32 else None, path if bits & 128 else None
    kg.read_data(path, target=target, labels=labels, **options)


def _written(data, name):
    (path := Path(_SCRATCH.name, name)).write_bytes(data)
    return path


@functools.cache
def _configs():
    geometries = [kg.load(path) for path in sorted(_STORED.glob("geometries/*.kgeo"))]
    wirings = [wiring_to_config(geometry.neighbors()) for geometry in geometries]
    return json.loads(json.dumps([list(map(geometry_to_config, geometries)), wirings]))


def _edited(configs, data):
    """The first byte chooses a config, and each further three change one of its parts."""
    config = copy.deepcopy(configs[data[0] % len(configs) if data else 0])
    for place, kind, value in zip(data[1:13:3], data[2::3], data[3::3], strict=False):
        parts = list(_parts(config))
        if not parts:
            break
        holder, name = parts[place % len(parts)]
        if kind % 4 == 0:
            del holder[name]
        elif kind % 4 == 1 and isinstance(holder[name], str):
            holder[name] = _repacked(holder, name, kind // 4, _NUMBERS[value % len(_NUMBERS)])
        elif kind % 4 == 2:
            other, own = parts[value % len(parts)]
            holder[name] = copy.deepcopy(other[own])
        else:
            holder[name] = copy.deepcopy(_VALUES[value % len(_VALUES)])
    return config


def _parts(config):
    for name in list(config) if isinstance(config, dict) else range(min(len(config), 3)):
        yield config, name
        if isinstance(config[name], dict | list):
            yield from _parts(config[name])


def _repacked(holder, name, place, number):
    """Changes one number in a packed table."""
    with contextlib.suppress(Exception):
        dtype = holder.get("dtype", "<f4" if name == "weights" else "<i4")
        values = np.frombuffer(zlib.decompress(base64.b64decode(holder[name])), dtype).copy()
        values[place % len(values)] = number
        return pack(values, dtype)
    return ""


_AXIS = ",".join(str(900.5 + 2 * k) for k in range(8))
_EDITS = [bytes([k, *edit]) for k in range(24) for edit in ([], [k, 1, 2])]
SEEDS = {
    description: [b"grid(4, 3, periodic=(True, False))", b"circle(16) * line(9, radius=2)"],
    wiring: _EDITS,
    geometry_archive: _EDITS,
    archive: [path.read_bytes() for path in sorted(_STORED.glob("geometries/*line*.kgeo"))],
    table: [
        b' 0Title\n\nid,y,a,b\ns1,ill,1.5,"2,000.5"\ns2,well,NA,TRUE\nTotal,,1,2\n',
        b"\x200patient;y;a;b\n;;mg;%\n1;2;1,5;1 200\n1;3;2,5;<LOD\n2;4;1.250;\n",
        b'!0"s1" "s2"\n"a" 1 2\n"b" 3 4\n"y" 0 1\n',
        b"\xa00id\ty\ta\n1\t0.5\t0.7\n2\t0.1\t0.2\n",
        b"\x000" + f"{_AXIS}\n1,2,1,2,1,2,1,2\n".encode(),
        b"\x000,a,b,c\na,0,1,0\nb,1,0,2\nc,0,2,0\n",
        b"\x000from,to,weight\na,b,1\nb,c,2\n",
        b"\x000name,lat,lon\na,1,2\nb,3,4\nc,5,9\n",
        b" 0!Sample_characteristics_ch1\ty: a\ty: b\n"
        b"!series_matrix_table_begin\nID_REF\ts\tt\na\t1\t2\n",
        b" 3@classLabel true\n@data\n1,2:3,?:a\n3,4:5,6:b\n",
        b" 4a pp b c\n",
        b" 5p\t\ta\tb\n",
    ],
}
