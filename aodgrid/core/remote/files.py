"""A file or a folder at any address."""

from contextlib import closing
from types import ModuleType
from typing import Protocol

from aodgrid.core.remote.address import Address
from aodgrid.core.remote.errors import NotFound


class RemoteFile(Protocol):
    """One version of a file. Each failure is a `RemoteError`.

    ``version`` is the server's mark for the content, such as its ETag, and is empty if there is none.
    ``is_whole`` is false if ``size`` may be only as much as arrived.
    """

    address: Address
    size: int
    version: str
    is_whole: bool

    def fetch(self, start: int, end: int) -> bytes:
        """The bytes from ``start`` up to ``end``, or up to the end of the file."""

    def close(self) -> None: ...


def open_remote(path: str) -> RemoteFile:
    """The file at an address. This takes one request."""
    address = Address.of(path)
    return _protocol(address).File(address)


def entries(folder: Address) -> dict[str, bool]:
    """The names in a folder, and whether each is a folder."""
    return _protocol(folder).entries(folder)


def remote_version(path: str) -> list[int | str]:
    """The size and the version of the file at an address, or nothing if there is no such file."""
    try:
        with closing(open_remote(path)) as file:
            return [file.size, file.version]
    except NotFound:
        return []


def _protocol(address: Address) -> ModuleType:
    # Local work never needs the libraries behind these. fsspec's own driver for HTTP sends its headers on
    # to any host, and neither retries nor notices a file that changes.
    from aodgrid.core.remote import drivers, web

    return web if address.is_web else drivers
