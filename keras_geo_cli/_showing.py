"""The `show` command."""

from pathlib import Path
from typing import Any

import click

import keras_geo as kg
from keras_geo import saving


def show(*, what: str, picture: Path | None) -> None:
    if picture and picture.exists():
        raise ValueError(f"{picture} exists already. Choose another name for the picture.")
    if "(" in what and not Path(what).is_dir():
        geometries = [kg.as_geometry(what)]
        click.echo(repr(geometries[0]))
    else:
        models = saving.read_version(Path(what))
        geometries = [estimator.geometry_ for _, estimator, _ in models]
        if picture and len(set(geometries)) > 1:
            raise ValueError(
                "Each target has its own geometry. For a picture, pass one target's folder, such "
                f"as {models[0][0]}."
            )
        click.echo("\n\n".join(_describe(*model) for model in models))
    for geometry in dict.fromkeys(geometries):
        _list_levels(geometry)
    if picture:
        kg.plot.geometry(geometries[0]).savefig(picture)
        click.echo(f"\nPicture: {picture}")


def _describe(version: Path, estimator: Any, record: dict[str, Any]) -> str:
    paths = estimator.paths_
    shares = [f"{path.share:5.0%}  {path.path}" for path in paths[paths["share"] > 0].itertuples()]
    places = [f"Model: {version}", f"Report: {version / saving.REPORT}"]
    return "\n".join([*record["summary"], "", "The model blends:", *shares, "", *places])


def _list_levels(level: kg.Geometry) -> None:
    click.echo(f"\n{'level':>5} {'nodes':>12} {'edges':>14}")
    for number in range(12):
        click.echo(f"{number:5} {level.num_nodes:12,} {level.neighbors().num_edges:14,}")
        finer, level = level, level.coarsen()[0]
        if level.num_nodes == finer.num_nodes:
            break
