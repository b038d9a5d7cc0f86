"""Writes api.md from the public docstrings. `make api` runs it."""

import inspect
import re
from pathlib import Path

import keras_geo as kg

METHODS = {
    "Geometry": ["neighbors", "coarsen"],
    "Line": ["from_positions"],
    "Graph": ["from_edges"],
    "Wiring": ["from_mask", "from_parents", "to_scipy"],
    "Mapper": ["fit"],
    "GeoClassifier": ["fit", "predict", "predict_proba", "transform", "get_feature_names_out"],
    "GeoRegressor": ["predict"],
}
SECTION = re.compile(
    r"^(Args|Attributes|Returns|Shapes|Example):\n((?:(?: {4}.*)?\n)*)", re.MULTILINE
)


def signature(item):
    """Returns the parameters without their annotations, which differ between NumPy's versions."""
    parameters = inspect.signature(item.__init__ if inspect.isclass(item) else item).parameters
    bare = [p.replace(annotation=p.empty) for p in parameters.values() if p.name != "self"]
    return str(inspect.Signature(bare))


def section(match):
    title, body = match[1], inspect.cleandoc("\n" + match[2])
    if title in ("Args", "Attributes"):
        body = re.sub(r"^([*\w]+):", r"- `\1`:", body.replace("\n    ", "\n  "), flags=re.MULTILINE)
    body = re.sub(r"^(>>>.*(?:\n.+)*)", r"```pycon\n\1\n```", body, flags=re.MULTILINE)
    return f"**{title}**\n\n{body}\n\n"


def entry(level, name, item):
    is_made = not inspect.isabstract(item) and not hasattr(item, "__dataclass_fields__")
    call = f"`{name}{signature(item)}`\n\n" if is_made else ""
    text = SECTION.sub(section, inspect.cleandoc(item.__doc__) + "\n")
    return f"{'#' * level} {name}\n\n{call}{text.strip()}\n"


def page():
    parts = ["# API reference\n\n`make api` builds this page from the docstrings.\n"]
    for prefix, module in (("kg", kg), ("kg.layers", kg.layers), ("kg.plot", kg.plot)):
        parts.append(f"## {prefix}\n")
        for name in module.__all__:
            if not inspect.ismodule(item := getattr(module, name)):
                parts.append(entry(3, name, item))
                parts += [entry(4, f"{name}.{m}", getattr(item, m)) for m in METHODS.get(name, ())]
    return "\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), "utf-8")
