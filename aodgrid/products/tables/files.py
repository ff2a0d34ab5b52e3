"""The text of each table in a file, an archive or a workbook."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath

import pandas as pd

from aodgrid.core.errors import AodgridError, choose
from aodgrid.core.limits import MAX_TABLE_BYTES
from aodgrid.core.remote.address import is_remote
from aodgrid.core.sources import CUBE_SUFFIXES, Source, expand
from aodgrid.products.tables.cells import NoTableError, read_text
from aodgrid.products.tables.stored import STORED, is_series
from aodgrid.products.tables.table import Options, Table

# AERONET's end in the level, as .lev20 and .ONEILL_lev20 do, or in the product of an inversion.
_INVERSIONS = ".all .aod .asy .cad .fef .flx .frc .lid .rin .siz .ssa .tab .vol"
_TEXT = (".csv", ".tsv", ".txt", ".dat", "lev10", "lev15", "lev20", *_INVERSIONS.split())
_WORKBOOKS = (".xlsx", ".xlsm")
SUFFIXES = (*_TEXT, *_WORKBOOKS, ".zip", ".csv.gz")
# Notes that come with downloads, and the files that macOS and Excel leave beside others.
_NOT_DATA = re.compile(r"\.|~\$|(read_?me|licen[cs]e|data_usage_policy)\b|.*-granule-list", re.IGNORECASE)


def series_files(source: Source) -> list[str]:
    """The files that ``source`` names. A folder gives its tables, or else its NetCDF files and stores."""
    try:
        paths = expand(source, SUFFIXES)
    except AodgridError as error:
        try:
            paths = expand(source, STORED)
        except AodgridError:
            raise error from None
    return [path for path in paths if not _NOT_DATA.match(Path(path).name)] or paths


def is_table(source: Source) -> bool:
    """Whether a path, folder, glob or list names tables or stored series, and no granules or grids."""
    for suffixes in (CUBE_SUFFIXES, SUFFIXES):
        with suppress(AodgridError):
            return all(
                (path.lower().endswith(SUFFIXES) and not _is_zip_of_grids(path)) or is_series(path)
                for path in expand(source, suffixes)
            )
    return False


def _is_zip_of_grids(path: str) -> bool:
    """Whether this is a zip such as the Copernicus data stores deliver, which may hold notes too."""
    if path.lower().endswith(".zip"):
        with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            names = [name.lower() for name in archive.namelist() if not _NOT_DATA.match(PurePath(name).name)]
            has_tables = any(name.endswith((*_TEXT, *_WORKBOOKS)) for name in names)
            return not has_tables and any(name.endswith((*CUBE_SUFFIXES, ".grib")) for name in names)
    return False


def read_tables(path: str, options: Options) -> list[Table]:
    """Every table in a file."""
    if is_remote(path):
        raise AodgridError("open_series reads local files. Download the table first.")
    try:
        return [table for name, content in _unpacked(path) for table in _read(name, content, options)]
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise AodgridError(f"Could not read {path}: {error}. Download or save it again.") from error


def _unpacked(path: str) -> Iterator[tuple[str, bytes]]:
    """The name and content of a file, or of each table in an archive."""
    _check_size(path, Path(path).stat().st_size)
    if path.lower().endswith(".zip"):
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
            names = [name for name in archive.namelist() if name.lower().endswith((*_TEXT, *_WORKBOOKS))]
            if not (names := [name for name in names if not _NOT_DATA.match(PurePath(name).name)]):
                raise AodgridError(f"{path} holds no table. Unpack it, and open the files inside.")
            yield from ((f"{path}/{name}", archive.read(name)) for name in sorted(names))
    elif path.lower().endswith(".gz"):
        with gzip.open(path) as stream:
            _check_size(path, stream.seek(MAX_TABLE_BYTES + 1))
        yield path[:-3], gzip.decompress(Path(path).read_bytes())
    else:
        yield path, Path(path).read_bytes()


def _check_size(name: str, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise AodgridError(f"{name} is over {MAX_TABLE_BYTES / 1e9:g} GB, the limit for a table. Split it.")


def _read(name: str, content: bytes, options: Options) -> list[Table]:
    if name.lower().endswith(_WORKBOOKS):
        return _read_workbook(name, io.BytesIO(content), options)
    try:
        text = content.decode(options.encoding)
    except (LookupError, UnicodeError) as error:
        raise AodgridError(
            f"{name} is not text in this encoding ({error}). Save it as CSV in UTF-8, or set encoding=, such "
            "as encoding='cp1252'. Open granules and grids with open_cube."
        ) from error
    return read_text(name, text, options)


def _read_workbook(name: str, file: io.BytesIO, options: Options) -> list[Table]:
    """Each sheet that holds a table. Sheets go through text, so that one set of rules reads every format."""
    _check_size(name, sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
    try:
        sheets = pd.read_excel(file, None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    except (KeyError, ValueError, SyntaxError) as error:
        raise AodgridError(f"{name} is not a readable workbook: {error}. Save it again.") from error
    tables = []
    for title in sheets if options.sheet is None else [choose("sheet", options.sheet, sheets)]:
        with suppress(NoTableError):
            text = sheets[title].to_csv(header=False, index=False, sep="\t")
            tables += read_text(f"{name}/{title}", text, options)
    if not tables:
        raise NoTableError(name)
    return tables
