"""Turning a path, a folder, a glob or a list of these into file names."""

import glob
import os
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from uuid import uuid4

from aodgrid.core.errors import AodgridError
from aodgrid.core.files import StrPath
from aodgrid.core.remote.address import Address, StorageOptions, checked_options, is_remote
from aodgrid.core.remote.listing import list_files

Source = StrPath | Iterable[StrPath]

GEOTIFF_SUFFIXES = (".tif", ".tiff")
CUBE_SUFFIXES = (".hdf", ".nc", ".nc4", ".h5", ".he5", ".zarr", *GEOTIFF_SUFFIXES)


def expand(source: Source, suffixes: tuple[str, ...] = CUBE_SUFFIXES) -> list[str]:
    """The files and Zarr stores that ``source`` names, each once, sorted, as absolute paths.

    Folders are searched with their subfolders, for names that end in ``suffixes``. Hidden files, and the
    metadata and checksum files that come with downloads, are left out. An address such as
    ``s3://bucket/cube.zarr`` is passed on, without a request.
    """
    items = (
        source if isinstance(source, Iterable) and not isinstance(source, str | bytes | Mapping) else [source]
    )
    paths = sorted({path for item in items for path in _expand_one(item, suffixes)})
    if not paths:
        raise AodgridError("The list of files is empty. Check the folder or pattern that it was made from.")
    return paths


def with_remote_files(paths: list[str], storage_options: StorageOptions | None = None) -> list[str]:
    """The result of `expand`, with each address of a folder or a glob replaced by those of its files."""
    options, call = checked_options(storage_options), uuid4().hex
    addresses = [Address.of(path) for path in paths if is_remote(path)]
    if not addresses:
        return paths
    found = {file for each in addresses for file in list_files(each.given(options, call), CUBE_SUFFIXES)}
    return sorted({*found, *(path for path in paths if not is_remote(path))})


def is_store(path: str) -> bool:
    """Whether ``path`` is a Zarr store."""
    if is_remote(path):
        return ".zarr" in path.lower()
    return any(Path(path, name).exists() for name in ("zarr.json", ".zgroup"))


def _expand_one(item: object, suffixes: tuple[str, ...]) -> list[str]:
    if not isinstance(item, str | PathLike) or item == "":
        shown = repr(item) if isinstance(item, str | int | None) else f"a {type(item).__name__}"
        raise AodgridError(f"A source must be a path, a folder, a glob or a list of these, not {shown}.")
    text = os.fspath(item)
    if is_remote(text):
        return [Address.of(text)]
    # os.path, because pathlib would take seconds over 100,000 names.
    path = os.path.abspath(os.path.expanduser(text))  # noqa: PTH100, PTH111
    if os.path.isfile(path):  # noqa: PTH113
        return [path]
    if Path(path).is_dir():
        if found := list(_walk(path, suffixes, set())):
            return found
        raise AodgridError(
            f"The folder {text} holds no files that end in {', '.join(suffixes)}. "
            "Check the path. Grids are opened with open_cube, and tables with open_series."
        )
    if not glob.has_magic(text):
        raise AodgridError(f"{text} does not exist. Check the path; the working folder is {Path.cwd()}.")
    if found := _matches(text, suffixes):
        return found
    raise AodgridError(f"No files match {text!r}. Check the pattern; the working folder is {Path.cwd()}.")


def _matches(pattern: str, suffixes: tuple[str, ...]) -> list[str]:
    # The working folder's own name may hold brackets, so it is joined on after matching.
    names = glob.glob(os.path.expanduser(pattern), recursive=True)  # noqa: PTH111, PTH207
    here = str(Path.cwd())
    paths = [os.path.normpath(os.path.join(here, name)) for name in names]  # noqa: PTH118
    found = [path for path in paths if path.lower().endswith(suffixes)]
    others = [Path(path) for path in paths if not path.lower().endswith(suffixes)]
    seen: set[str] = set()
    found += [path for other in others if other.is_dir() for path in _walk(str(other), suffixes, seen)]
    return found or [str(other) for other in others if other.is_file()]


def _walk(folder: str, suffixes: tuple[str, ...], seen: set[str]) -> Iterator[str]:
    """Data files under ``folder``. Links are followed, and ``seen`` keeps them from leading in a circle."""
    if (real := os.path.realpath(folder)) in seen:
        return
    seen.add(real)
    if is_store(folder):
        yield folder
        return
    try:
        entries = [entry for entry in os.scandir(folder) if not entry.name.startswith(".")]
    except OSError as error:
        raise AodgridError(f"Could not list {folder}: {error.strerror}. Check its permissions.") from error
    for entry in entries:
        if entry.is_dir():
            yield from _walk(entry.path, suffixes, seen)
        elif entry.name.lower().endswith(suffixes):
            yield entry.path
