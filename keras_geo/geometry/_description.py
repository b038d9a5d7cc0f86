"""Geometries written as text. The text is parsed and never evaluated."""

import ast
import difflib
import inspect
from collections.abc import Callable

from keras_geo.geometry._base import Geometry
from keras_geo.geometry._channels import Channels
from keras_geo.geometry._lattices import Circle, Grid, Line

_MAX_LENGTH = 500
_KINDS: dict[str, Callable[..., Geometry]] = {
    "line": Line,
    "circle": Circle,
    "grid": Grid,
    "channels": Channels,
}
_ADVICE = 'Write it like "grid(28, 28)" or "circle(16) * line(100, radius=2)".'


def as_geometry(geometry: Geometry | str) -> Geometry:
    """Returns the geometry that a text describes, in any letter case; or the one given.

    Example:
        >>> as_geometry("circle(16) * line(100, radius=2)")
        Circle(16) * Line(100, radius=2)
    """
    if isinstance(geometry, Geometry):
        return geometry
    if not isinstance(geometry, str):
        raise TypeError(
            f"`geometry` must be a geometry or its description, but it is of type "
            f"{type(geometry).__name__}. Use `Graph(adjacency)` for an adjacency matrix, "
            '`from_mapper(X)` for a table of data, or text such as "grid(28, 28)".'
        )
    if len(geometry) > _MAX_LENGTH:
        raise ValueError(
            f"The description has {len(geometry):,} characters, and the limit is "
            f"{_MAX_LENGTH}. {_ADVICE}"
        )
    text = " ".join(geometry.lower().split()).replace("true", "True").replace("false", "False")
    try:
        return _read(ast.parse(text, mode="eval").body)
    except SyntaxError as error:
        raise ValueError(f"Cannot read the geometry {geometry!r}: {error.msg}. {_ADVICE}") from None


def _read(node: ast.expr) -> Geometry:
    match node:
        case ast.BinOp(left, ast.Mult(), right):
            return _read(left) * _read(right)
        case ast.BinOp(left, ast.Add(), right):
            return _read(left) + _read(right)
        case ast.Call(ast.Name(name), args, keywords):
            if name not in _KINDS:
                guess = difflib.get_close_matches(name, _KINDS, n=1)
                hint = f"did you mean {guess[0]!r}" if guess else f"use {', '.join(_KINDS)}"
                raise SyntaxError(f"there is no geometry called {name!r} ({hint})")
            values = [_literal(arg) for arg in args]
            options = {str(keyword.arg): _literal(keyword.value) for keyword in keywords}
            try:
                inspect.signature(_KINDS[name]).bind(*values, **options)
            except TypeError as error:
                raise SyntaxError(f"in {name}, {error}") from None
            return _KINDS[name](*values, **options)
    raise SyntaxError(f"{ast.unparse(node)!r} is not one of {', '.join(_KINDS)} with its size")


def _literal(node: ast.expr) -> object:
    try:
        return ast.literal_eval(node)
    except (TypeError, ValueError):
        raise SyntaxError(f"{ast.unparse(node)!r} is not a number, true or false") from None
