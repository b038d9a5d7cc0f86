"""The commands' names, options and help."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import click

_DATA = click.Path(exists=True, path_type=Path)


def _once(name: str, **settings: Any) -> Any:
    """An option that is refused if it is repeated, where click would keep only the last value."""

    def only(context: click.Context, option: click.Parameter, values: tuple[Any, ...]) -> Any:
        if len(set(values)) > 1:
            raise click.UsageError(f"{name} is given {len(values)} times. Give it once.")
        return values[0] if values else None

    return click.option(name, multiple=True, callback=only, **settings)


_DECIMAL = _once(
    "--decimal", type=click.Choice([".", ","]), help="The decimal mark, if the file leaves a doubt."
)
_HEADER = click.option(
    "--header/--no-header",
    default=None,
    help="Whether the first row has names. Without them, columns are x0, x1... [default: found]",
)
_SHEET = _once("--sheet", metavar="NAME", help="The sheet to read, if a workbook has several.")
_TRAINING = [
    click.argument("data", type=_DATA),
    click.option(
        "--target",
        required=True,
        multiple=True,
        metavar="NAME",
        help="The column to predict. Repeat it for several, each with its own model.",
    ),
    _once("--id", metavar="COL", help="The column that names the rows. [default: found]"),
    _once("--labels", type=_DATA, help="A second file with the target, joined by id."),
    click.option("--transpose", is_flag=True, help="DATA has a row per feature, such as a gene."),
    click.option("--drop", multiple=True, metavar="COL", help="A column to leave out. Repeatable."),
    _once("--groups", metavar="COL", help="Keeps rows with equal values in one fold."),
    _once(
        "--geometry",
        metavar="G",
        help='A description such as "grid(28, 28)"; auto, mapper or neighbors; or a file of '
        "coordinates, edges or gene sets. [default: a line if the headers are wavelengths, "
        "and otherwise auto]",
    ),
    click.option(
        "--task",
        type=click.Choice(["auto", "classification", "regression"]),
        default="auto",
        help="Auto takes text, and a few repeated whole numbers, for classes.",
    ),
    _once(
        "--depth",
        type=click.IntRange(1),
        metavar="N",
        help="Trains a network of N local layers, in place of the blend of fixed paths.",
    ),
    _DECIMAL,
    _HEADER,
    _SHEET,
    click.option(
        "--time-ordered", is_flag=True, help="Tests only on rows after the training rows."
    ),
    click.option(
        "--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="[default: 0]", metavar="N"
    ),
]

_FOLDER = click.Path(file_okay=False, path_type=Path)
_JUDGING = [
    click.argument(
        "folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
    ),
    click.argument("data", type=_DATA),
    click.option(
        "--target",
        multiple=True,
        metavar="NAME",
        help="The target's column, or which of several targets to use. [default: as in fit]",
    ),
    _once("--id", metavar="COL", help="The column that names the rows. [default: as in fit]"),
    click.option("--transpose/--no-transpose", default=None, help="[default: as in fit]"),
    _DECIMAL,
    _HEADER,
    _SHEET,
]


def _with(options: list[Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _run(module: str, name: str, options: dict[str, Any]) -> None:
    getattr(import_module(f"keras_geo_cli.{module}"), name)(**options)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="keras-geo")
def cli() -> None:
    """From a table of genes, spectra, sensors or signals to a model that can be served.

    DATA is a table of text (compressed too), a workbook, Parquet, npy, npz, h5ad, Matrix Market,
    a 10x folder, a GEO series matrix, featureCounts output or aeon's ts.
    """


@cli.command()
@_with(_TRAINING)
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Each fit adds a version here: DIR/1, then DIR/2.",
)
@click.option(
    "--quick", is_flag=True, help="Estimates the error on three folds, with no baselines."
)
def fit(**options: Any) -> None:
    """Fit a model, and write it with a report."""
    _run("_training", "fit", options)


@cli.command()
@click.argument(
    "folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.argument("data", type=_DATA)
@_once("--id", metavar="COL", help="The column that names the rows. [default: as in fit]")
@click.option("--transpose/--no-transpose", default=None, help="[default: as in fit]")
@_DECIMAL
@_HEADER
@_SHEET
@_once(
    "--coverage",
    type=click.FloatRange(0, 0.999, min_open=True),
    metavar="P",
    help="The share of true values that the intervals or sets should hold. [default: 0.9]",
)
def predict(**options: Any) -> None:
    """Print predictions for DATA as CSV.

    DIR is the folder that fit wrote, whose latest version is used, or one version in it.
    """
    _run("_predicting", "predict", options)


@cli.command()
@_with(_JUDGING)
@_once("--labels", type=_DATA, help="A second file with the target, joined by id.")
@_once("--groups", metavar="COL", help="Equal values count as one sample. [default: as in fit]")
@click.option("--drop", multiple=True, metavar="COL", help="A column to leave out. Repeatable.")
@click.option("--out", type=_FOLDER, help="Also writes the tables and a picture into this folder.")
def score(**options: Any) -> None:
    """Say how well a fitted model predicts DATA, whose targets are known."""
    _run("_judging", "score", options)


@cli.command()
@_with(_JUDGING)
@click.option("--out", required=True, type=_FOLDER, help="Gets the tables and a picture.")
@_once(
    "--class",
    metavar="NAME",
    help="The class to explain. [default: the second of two, or each row's likeliest]",
)
@_once("--by", type=click.Choice(["feature", "node", "channel"]), help="[default: feature]")
def explain(**options: Any) -> None:
    """Write what each feature adds to the prediction for each row of DATA."""
    _run("_judging", "explain", {"output": options.pop("class"), **options})


@cli.command()
@_with(_TRAINING)
def compare(**options: Any) -> None:
    """Say whether a geometry helps, beside tuned baselines."""
    _run("_training", "compare", options)


@cli.command()
@click.argument(
    "folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8501, metavar="N", help="[default: 8501]"
)
@click.option(
    "--host", default="127.0.0.1", help="The address to listen on. [default: this machine only]"
)
@click.option(
    "--max-body",
    type=click.IntRange(1),
    default=16,
    metavar="MB",
    help="Larger requests are refused. [default: 16]",
)
def serve(**options: Any) -> None:
    """Answer HTTP requests, in TensorFlow Serving's REST protocol.

    DIR is a folder from fit or `keras_geo.export`, whose new versions are taken up as they appear.
    """
    _run("server", "serve", options)


@cli.command()
@click.argument("what", metavar="DIR-or-DESCRIPTION")
@click.option(
    "--picture",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also draws the geometry into this new .png, .svg or .pdf file.",
)
def show(**options: Any) -> None:
    """Describe a fitted model, or a geometry such as "circle(16) * line(9)"."""
    _run("_showing", "show", options)
