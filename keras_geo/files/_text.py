"""Reads tables of text, whose cells are separated by commas, semicolons, tabs, bars or spaces."""

from __future__ import annotations

import bz2
import codecs
import contextlib
import csv
import gzip
import io
import lzma
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from keras_geo.files._cells import SheetMaker
from keras_geo.files._header import Header, find_header
from keras_geo.files._rows import data_rows
from keras_geo.files._sheets import (
    BLOCK_CELLS,
    HEAD_ROWS,
    Request,
    Sheet,
    Source,
    as_text,
    head_rows,
)

OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

# A record is one row, with this character between its cells and no quotes around them.
_BETWEEN = "\x1f"
_HEAD_CHARACTERS, _SAMPLED_CHARACTERS = 2_000_000, 2_000
_QUOTED = re.compile(r'"(?<![^\n,;\t| ]")[^"]*(?:""[^"]*)*"(?![^\n,;\t| ])')
_ONE_NUMBER = re.compile(r"q|-?\d+(,\d+)?(e[-+]\d+)?")
_NUMERAL = re.compile(r"\s*[-+]?[\d.,]+(e[-+]?\d+)?\s*", re.IGNORECASE)


def _as_windows_1252(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252"), error.end


codecs.register_error("keras_geo.cp1252", _as_windows_1252)


def read_lines(path: Path) -> Iterator[str]:
    """Yields a file's lines. Bytes that are not valid UTF-8 are read as Windows-1252."""
    with OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
        try:
            is_wide = file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            encoding = "utf-16" if is_wide else "utf-8-sig"
            with io.TextIOWrapper(file, encoding, "keras_geo.cp1252") as text:
                yield from text
        except UnicodeError:
            raise _not_text(path) from None
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise ValueError(f"{path} is damaged or cut short ({error}). Get it again.") from None


def text_source(request: Request, lines: Iterator[str], skipped: int = 0) -> Source:
    """Opens the table in `lines`, which follow `skipped` others in the file."""
    head = _head(lines)
    start = "".join(line[:_SAMPLED_CHARACTERS] for line in head[:20])
    if len(re.findall(r"[\x00-\x08\x0e-\x1a]", start)) > 2 + len(start) / 20:
        raise _not_text(request.path)
    separator = _separator(head)
    records = chain.from_iterable(_records(chain(head, lines), separator, skipped, request.path))
    first = _head(records)
    numbers = [number for number, record in enumerate(first) if record.strip(" ")]
    header = find_header([first[number].split(_BETWEEN) for number in numbers], request)
    done = numbers[header.start - 1] + 1 if header.start else 0
    if header.numbered:
        width, top = len(header.names), numbers[header.start]
        # R's header, which is one cell short, was asked for as a row.
        first[top] = _BETWEEN * (first[top].count(_BETWEEN) == width - 2) + first[top]
        if width > 1 and all(first[n].endswith(_BETWEEN) for n in numbers[header.start :]):
            header.names.pop()
    maker = SheetMaker(request, list(map(as_text, header.names[header.margin :])), separator)
    sheets = _sheets(chain(first[done:], records), skipped + done, header, maker, request.path)
    return Source(data_rows(sheets, header.notes), header.notes, numbered=header.numbered)


def _not_text(path: Path) -> ValueError:
    return ValueError(f"{path} is not text in UTF-8 or UTF-16. Save it as CSV in UTF-8.")


def _head(lines: Iterator[str]) -> list[str]:
    """Takes enough lines to reach past an instrument's preamble, but few of a wide table's."""
    head, size = [], 0
    for line in islice(lines, 3 * HEAD_ROWS):
        head.append(line)
        size += len(line)
        if size > _HEAD_CHARACTERS and len(head) >= 8:
            break
    return head


def _separator(head: list[str]) -> str:
    """Returns the separator that splits the most lines alike. Numbers settle a tie."""
    text = "".join(head)
    text = _QUOTED.sub("q", text) if '"' in text else text
    lines = [line.strip(" ") for line in text.split("\n") if line.strip()]
    lines = [line for line in lines if line[0] != "#"] or lines or [""]
    middle = lines[len(lines) // 2][:_SAMPLED_CHARACTERS]

    def agreement(counts: list[int]) -> int:
        [(usual, _)] = Counter([*filter(None, counts[len(counts) // 2 :]), 0]).most_common(1)
        return sum(count > 0 and usual - count in (0, 1) for count in counts)

    def numerals(separator: str) -> float:
        cells = middle.split(None if separator == " " else separator) or [""]
        return sum(bool(_NUMERAL.fullmatch(cell)) for cell in cells) / len(cells)

    scores = {mark: agreement([line.count(mark) for line in lines]) for mark in "\t;,|"}
    best = max(scores, key=lambda mark: (scores[mark], mark in "\t;" or numerals(mark)))
    if scores[best] and best in "\t;":
        return best
    if scores[best] and "," not in lines[0] and all(map(_ONE_NUMBER.fullmatch, lines[1:])):
        return ";"  # A single column, with decimal commas.
    # Spaces also occur inside cells and beside commas, so they must do clearly better.
    if re.search(r"[^,;|\s] +[^,;|\s]", middle):
        spaces = agreement([len(line.split()) - 1 for line in lines])
        has_numbers = numerals(" ") > max(numerals(best), 0.5)
        if spaces > 2 * scores[best] or (spaces >= scores[best] and has_numbers):
            return " "
    return best if scores[best] else _BETWEEN


def _records(lines: Iterator[str], separator: str, done: int, path: Path) -> Iterator[list[str]]:
    """Yields lists of records, one for each row and each blank line."""
    size = 1
    while chunk := list(islice(lines, size)):
        text = "".join(chunk)
        size = max(1, len(chunk) * min(2 * len(text), _HEAD_CHARACTERS // 8) // len(text))
        if separator == " " or _BETWEEN in text or (plain := _unquoted(text, separator)) is None:
            own = iter(chunk)
            records: list[str] = []
            for line in own:
                row = done + len(records) + 1
                records.append(_record(line, chain(own, lines), separator, f"Row {row} of {path}"))
        else:
            records = plain.split("\n")
        done += len(records)
        yield records


def _unquoted(text: str, separator: str) -> str | None:
    """Returns lines as records, far faster than csv, unless a quote is in a cell or spans lines."""
    text = text.removesuffix("\n").replace("\0", "")
    parts = text.split('"') if '"' in text else [text]
    outside, other = '"'.join(parts[::2]), f"[^{separator}\n]"
    spans_lines = len(parts) % 2 == 0 or "\n" in "".join(parts[1::2])
    if spans_lines or (len(parts) > 1 and re.search(f'"(?:{other}|(?<={other}"))', outside)):
        return None
    parts[::2] = outside.replace(separator, _BETWEEN).split('"')
    return "".join(parts)


def _record(line: str, following: Iterator[str], separator: str, row: str) -> str:
    line = line.replace("\0", "").replace(_BETWEEN, " ")
    if separator == " ":
        line = line.replace("\t", " ").rstrip() + "\n"
        if '"' not in line:
            return _BETWEEN.join(line.split())
    elif '"' not in line:
        return line.removesuffix("\n").replace(separator, _BETWEEN)
    cells: list[str] = []
    with contextlib.suppress(csv.Error):
        cells = next(
            csv.reader(chain([line], following), delimiter=separator, skipinitialspace=True)
        )
    # A stray quote or a ditto mark swallows whole rows, separators and all.
    if not cells or any("\n" in cell and cell.count(separator) >= len(cells) - 1 for cell in cells):
        raise ValueError(
            f'{row} opens a quote (") that runs on into the next rows. Remove that mark, or save '
            "the file from a spreadsheet, which doubles it."
        )
    return _BETWEEN.join(cell.replace(_BETWEEN, " ") for cell in cells)


def _sheets(
    records: Iterator[str], done: int, header: Header, maker: SheetMaker, path: Path
) -> Iterator[Sheet]:
    width = len(header.names)
    size = head_rows(width)
    while block := list(islice(records, max(size, BLOCK_CELLS // width, 1))):
        rows = pc.split_pattern(pa.array(block, pa.large_string()), _BETWEEN)
        lines = np.arange(len(block)) + done + 1
        done, size = done + len(block), 0
        if odd := np.flatnonzero(pc.list_value_length(rows).to_numpy() != width).tolist():
            for row in odd:
                block[row] = _fitted(block[row], width, f"Row {lines[row]} of {path}")
            lines = lines[np.array(list(map(bool, block)))]
            rows = pc.split_pattern(pa.array(filter(None, block), pa.large_string()), _BETWEEN)
        cells = rows.flatten()
        if header.margin:
            cells = cells.filter(pa.array(np.arange(len(cells)) % width >= header.margin))
        if " " in (text := "".join(block)) or "\t" in text or not text.isascii():
            cells = pc.utf8_trim_whitespace(cells)
        if len(lines):
            yield maker.from_text(cells, lines)


def _fitted(record: str, width: int, row: str) -> str:
    """Returns a record at the header's width, or "" for a blank line. A note may be short."""
    cells = record.split(_BETWEEN)
    if not any(map(str.strip, cells)):
        return ""
    if any(map(str.strip, cells[width:])) or 1 < len(cells) < width:
        raise ValueError(
            f"{row} has {len(cells)} cells, and the table has {width} columns. Look for a stray or "
            "missing separator or quote there, or for a file that was cut short."
        )
    return _BETWEEN.join(cells[:width] + [""] * (width - len(cells)))
