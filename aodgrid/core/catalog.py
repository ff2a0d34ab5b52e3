"""The catalog of products, regions and samples: ``data_catalog.yaml``, and the user's additions to it."""

import os
import re
from dataclasses import MISSING, dataclass, field, fields
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

from aodgrid.core.errors import AodgridError, choose
from aodgrid.core.files import StrPath

_FILE = "data_catalog.yaml"


@dataclass(frozen=True)
class ProductEntry:
    """A collection at NASA Earthdata. Without ``short_name``, its name in the catalog is its name there.

    With ``dataset``, it is that dataset of forecasts at the Atmosphere Data Store. With ``address``, it is
    not at NASA, and its files lie in a public bucket under that pattern.
    """

    version: str
    description: str = ""
    credit: str = ""
    dataset: str = ""
    address: str = ""
    short_name: str = ""


@dataclass(frozen=True)
class RegionEntry:
    """A named region: a box, the outline of some countries, or a vector file."""

    box: list = field(default_factory=list)
    countries: list = field(default_factory=list)
    file: str = ""
    description: str = ""

    def __post_init__(self) -> None:
        if sum(map(bool, (self.box, self.countries, self.file))) != 1:
            raise AodgridError("give exactly one of box, countries and file")


@dataclass(frozen=True)
class SampleEntry:
    """Real files. ``files`` maps each path under ``AODGRID_DATA`` to its ``sha256`` and any ``url``."""

    kind: str
    files: dict = field(repr=False)
    description: str = ""
    credit: str = ""
    options: dict = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.kind not in ("cube", "series"):
            raise AodgridError(f"kind must be cube or series, not {self.kind!r}")
        for name, source in self.files.items():
            if PurePosixPath(name).is_absolute() or ".." in re.split(r"[/\\]", name):
                raise AodgridError(f"{name} must be a relative path without '..'")
            if not isinstance(source, dict) or not re.fullmatch("[0-9a-f]{64}", str(source.get("sha256"))):
                raise AodgridError(f"{name} needs a sha256 of 64 hexadecimal digits")


_SECTIONS: dict[str, type] = {"products": ProductEntry, "regions": RegionEntry, "samples": SampleEntry}


class Catalog(dict[str, dict[str, Any]]):
    """Entries by name, in three sections that are both keys and attributes."""

    @property
    def products(self) -> dict[str, ProductEntry]:
        return self["products"]

    @property
    def regions(self) -> dict[str, RegionEntry]:
        return self["regions"]

    @property
    def samples(self) -> dict[str, SampleEntry]:
        return self["samples"]

    def __repr__(self) -> str:
        lines = []
        for section, entries in self.items():
            width = max(map(len, entries), default=0)
            lines += [section, *(f"  {name:{width}}  {entry.description}" for name, entry in entries.items())]
        return "\n".join(lines)


def catalog(*paths: StrPath) -> Catalog:
    """The products, regions and samples that aodgrid knows by name.

    To add your own, write a YAML file with the layout of ``data_catalog.yaml`` and name it in the environment
    variable ``AODGRID_CATALOG`` (several are separated as in ``PATH``). A later entry replaces an earlier one
    of the same name.

    Parameters
    ----------
    *paths
        More catalog files, read for this call only.

    Returns
    -------
    Catalog
        With the mappings ``products``, ``regions`` and ``samples``.

    Examples
    --------
    >>> import aodgrid as ag
    >>> ag.catalog().regions["East Asia"].box
    [110, 30, 145, 45]
    """
    package = Path(__file__).resolve().parents[1]
    # The wheel holds the file inside the package; a clone holds it beside the package.
    shipped = package / _FILE if (package / _FILE).exists() else package.parent / _FILE
    own = filter(None, os.environ.get("AODGRID_CATALOG", "").split(os.pathsep))
    merged = Catalog({section: {} for section in _SECTIONS})
    for path in (Path(name).expanduser() for name in (shipped, *own, *paths)):
        try:
            text = path.read_text(encoding="utf-8")
        except (OSError, UnicodeError) as error:
            raise AodgridError(
                f"Could not read the catalog {path}: {error}. Check AODGRID_CATALOG."
            ) from error
        for section, entries in _parse(text, path.resolve()).items():
            merged[section] |= entries
    return merged


@lru_cache(maxsize=16)
def _parse(text: str, path: Path) -> dict[str, dict[str, Any]]:
    import yaml

    try:
        sections = _mapping("the file", yaml.safe_load(text))
        return {
            section: {
                str(name): _entry(_SECTIONS[section], str(name), values, path.parent)
                for name, values in _mapping(section, entries).items()
            }
            for title, entries in sections.items()
            for section in [choose("section", title, _SECTIONS)]
        }
    except (yaml.YAMLError, AodgridError) as error:
        raise AodgridError(f"The catalog {path} needs correcting: {' '.join(str(error).split())}") from error


def _mapping(what: str, value: object) -> dict[object, object]:
    if not isinstance(value, dict | None):
        raise AodgridError(f"{what} must hold 'name: value' pairs, not a {type(value).__name__}.")
    return value or {}


def _entry(kind: type, name: str, given: object, folder: Path) -> Any:
    known = {item.name: item for item in fields(kind)}
    values = {choose(f"key of {name!r}:", key, known): value for key, value in _mapping(name, given).items()}
    for key, item in known.items():
        expected: Any = item.type
        required = item.default is MISSING and item.default_factory is MISSING
        if (required or key in values) and not isinstance(values.get(key), expected):
            # Unquoted, YAML reads the version 061 as the octal number 49.
            wanted = "text in quotes" if expected is str else f"a {expected.__name__}"
            raise AodgridError(f"{key} of {name!r} must be {wanted}.")
    if "file" in values:
        values["file"] = str(folder / Path(str(values["file"])).expanduser())
    try:
        return kind(**values)
    except AodgridError as error:
        raise AodgridError(f"in {name!r}, {error}.") from error
