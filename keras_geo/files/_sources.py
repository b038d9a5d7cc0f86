"""Opens a file of any supported kind, and names the kinds that are not read."""

from itertools import chain, islice
from pathlib import Path

from keras_geo._checks import check_choice
from keras_geo.files import _arrays, _geo
from keras_geo.files._parquet import parquet_source
from keras_geo.files._sheets import Request, Source
from keras_geo.files._text import OPENERS, read_lines, text_source
from keras_geo.files._transposing import transposed
from keras_geo.files._workbooks import workbook_source

_MATRICES = {
    ".npy": _arrays.numpy_matrix,
    ".npz": _arrays.numpy_matrix,
    ".h5ad": _arrays.h5ad_matrix,
    ".mtx": _arrays.market_matrix,
    ".ts": _arrays.ts_matrix,
}
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_FEATURE_COUNTS = "Geneid\tChr\tStart\tEnd\tStrand\tLength\t"
_EXPORT = "Export the samples as one CSV table, with a row for each"
_UNREAD = {
    ".mat": ("a MATLAB file", "Save the table as CSV, with `writetable`"),
    ".rds .rda .rdata": ("an R data file", "Save the table as CSV, with `write.csv`"),
    ".h5 .hdf5 .loom .h5seurat": ("an HDF5 file", "Convert it to h5ad or CSV"),
    ".spc .spa .spg .sp .0 .wdf .jdx .dx .jcamp": ("an instrument's spectrum file", _EXPORT),
    ".mzml .mzxml .raw .cdf": ("a mass spectrometer's file", _EXPORT),
    ".edf .bdf .fif .set .wav": ("a recording", "Cut it into samples, and save those as npz"),
    ".fcs": ("a cytometer's file", _EXPORT),
    ".bam .sam .fastq .fq .cel .idat .vcf": (
        "raw genomic data",
        "Pass a table of counts or values",
    ),
    ".soft": ("a GEO SOFT file", "Download the series matrix instead"),
    ".sav .dta .sas7bdat .xpt .jmp .arff": ("a statistics program's file", "Export it as CSV"),
    ".json .jsonl .xml .html": ("JSON or markup", "Convert it to CSV"),
    ".pkl .pickle .joblib .feather .arrow": ("a pickle or Arrow file", "Save it as Parquet"),
    ".graphml .gml .gexf .xgmml .cys": ("a graph editor's file", "Export the edges as CSV or SIF"),
    ".zip .tar .tgz .7z .rar": ("an archive", "Unpack it, and pass the file or 10x folder in it"),
    ".pdf .doc .docx .numbers": ("a document", "Save the table as CSV or xlsx"),
}


def ending_of(path: Path) -> str:
    """Returns a file's ending in lower case, without that of any compression."""
    return (path.with_suffix("") if path.suffix.lower() in OPENERS else path).suffix.lower()


def open_source(request: Request) -> Source:
    """Returns a row per sample. Formats that fix where the samples are ignore `transpose`."""
    check_choice("decimal", request.decimal, (None, ".", ","))
    check_choice("header", request.header, (None, True, False))
    path, ending = request.path, ".mtx" if request.path.is_dir() else ending_of(request.path)
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}. Check the name and the folder.")
    for endings, (kind, remedy) in _UNREAD.items():
        if ending in endings.split():
            raise ValueError(f"{path} is {kind} ({ending}), which is not read. {remedy}.")
    if request.sheet is not None and ending not in _WORKBOOKS:
        raise ValueError(f"{path} is no workbook, so it has no sheets. Leave out `sheet`.")
    if ending in _MATRICES:
        return _MATRICES[ending](request).source(request)
    if ending in (".parquet", ".pq"):
        source = parquet_source(request)
    elif ending in _WORKBOOKS:
        source = workbook_source(request)
    else:
        lines = read_lines(path)
        start = list(islice(lines, 2))
        if start and start[0].lstrip('"').startswith(_geo.STARTS):
            return _geo.series_matrix(request, chain(start, lines))
        if any(line.startswith(_FEATURE_COUNTS) for line in start):
            request = request._replace(transpose=True)
        source = text_source(request, chain(start, lines))
    return transposed(source, request) if request.transpose else source
