"""Why a file at an address gave no bytes. None of these says that the file is damaged."""

from aodgrid.core.errors import AodgridError


class RemoteError(AodgridError):
    """A server did not deliver what was asked of it."""


class Unreachable(RemoteError):
    """The connection or the server failed, every time that it was tried."""


class Refused(RemoteError):
    """The server denies access. Its other files would fail in the same way."""


class LoginRefused(Refused):
    """Earthdata's login is absent or wrong, or its token has expired."""


class LicenceNeeded(Refused):
    """The login is good, but its owner has not accepted the product's licence."""


class FileUnavailable(RemoteError):
    """One file cannot be had, though the server's others may be."""


class NotFound(FileUnavailable):
    """There is no such file or folder."""

    @classmethod
    def at(cls, address: str) -> "NotFound":
        return cls(f"{address} does not exist. Check the address, or search again: archives replace files.")


class FileChanged(FileUnavailable):
    """The bytes that arrived are not all of one version of the file."""

    @classmethod
    def at(cls, address: str) -> "FileChanged":
        return cls(f"{address} changed while it was being read. Run this again once it is complete.")
