"""The records that describe an HDF4 file's datasets: groups (Vgroups) and tables (Vdatas)."""

import struct
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from aodgrid.products.hdf4.elements import SPECIAL, Damage, Elements, number_type

GROUP, TABLE, TABLE_ROWS = 1965, 1962, 1963

_TEXT = 4
# The granules of a product hold the same records, byte for byte, so each is parsed once.
_REMEMBERED = 4096


class Group(NamedTuple):
    name: str
    kind: str
    members: Mapping[int, Sequence[int]]  # reference numbers by tag

    def refs(self, tag: int) -> list[int]:
        return list(self.members.get(tag, ()))


class Vdata(NamedTuple):
    name: str
    kind: str
    n_rows: int
    row_size: int
    first_type: int


def _text(record: bytes, offset: int) -> tuple[str, int]:
    end = offset + 2 + (record[offset] << 8 | record[offset + 1])
    return record[offset + 2 : end].decode("latin-1"), end


def _name_and_kind(record: bytes, offset: int) -> tuple[str, str]:
    name, offset = _text(record, offset)
    kind, offset = _text(record, offset)
    # A stretch of zeros would parse, but it takes either the record's name or the version at its end.
    if not (name or kind) or offset + 9 > len(record) or record[-5:-3] not in (b"\0\2", b"\0\3", b"\0\4"):
        raise Damage("is damaged: a record that describes its datasets is not valid")
    return name, kind


def read_group(elements: Elements, ref: int) -> Group:
    return _group(elements.raw(GROUP, ref))


@lru_cache(_REMEMBERED)
def _group(record: bytes) -> Group:
    count = 2 * (record[0] << 8 | record[1])
    members = struct.unpack_from(f">{count}H", record, 2)
    if 0 in members:
        raise Damage("is damaged: a list of its datasets or attributes has a gap")
    by_tag: dict[int, list[int]] = {}
    for tag, ref in zip(members[: count // 2], members[count // 2 :], strict=True):
        by_tag.setdefault(tag, []).append(ref)
    return Group(*_name_and_kind(record, 2 + 2 * count), by_tag)


def read_table(elements: Elements, ref: int) -> Vdata:
    return _table(elements.raw(TABLE, ref))


@lru_cache(_REMEMBERED)
def _table(record: bytes) -> Vdata:
    n_rows, row_size, n_fields, first_type = struct.unpack_from(">IHHH", record, 2)
    # Each field has a type, a size, an offset and an order, and then come the fields' names.
    offset = 10 + 8 * n_fields
    for _ in range(n_fields):
        offset = _text(record, offset)[1]
    return Vdata(*_name_and_kind(record, offset), n_rows, row_size, first_type)


def table_rows(elements: Elements, ref: int, table: Vdata) -> bytes | bytearray:
    held = table.n_rows or elements.has(TABLE_ROWS, ref) or elements.has(TABLE_ROWS | SPECIAL, ref)
    return elements.read(TABLE_ROWS, ref, table.n_rows * table.row_size) if held else b""


def read_attributes(elements: Elements, group: Group, prefixes: tuple[str, ...] = ()) -> dict[str, Any]:
    """The attributes in a group, or those whose names start with one of ``prefixes``."""
    attrs: dict[str, Any] = {}
    for ref in group.refs(TABLE):
        table = read_table(elements, ref)
        if table.kind != "Attr0.0" or not table.name.startswith(prefixes or ""):
            continue
        data = table_rows(elements, ref, table)
        if table.first_type == _TEXT:
            attrs[table.name] = data.partition(b"\0")[0].decode("latin-1")
        else:
            values = np.frombuffer(data, number_type(table.first_type))
            attrs[table.name] = (
                values[0] if values.size == 1 else values.astype(values.dtype.newbyteorder("="))
            )
    return attrs
