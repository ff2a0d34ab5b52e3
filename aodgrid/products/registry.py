"""The products that aodgrid reads, recognised by their file names."""

import os

from aodgrid.core.errors import AodgridError
from aodgrid.core.files import StrPath
from aodgrid.products import abi, jrr, land, maiac, mod04, mod04_c7, mod08, tropomi, viirs
from aodgrid.products.record import Granule, Product
from aodgrid.products.unread import refuse_unread

PRODUCTS: dict[str, Product] = {
    product.name: product
    for module in (mod04, mod04_c7, maiac, mod08, land, viirs, jrr, tropomi, abi)
    for product in module.PRODUCTS
}


def is_granule(path: StrPath) -> bool:
    """Whether the file's name is that of a granule. The file is not touched."""
    name = _name(os.fspath(path))
    return any(product.pattern.fullmatch(name) for product in PRODUCTS.values())


def identify(path: str) -> Granule:
    """What a granule's name says of it. The file is not touched."""
    name = _name(path)
    for product in PRODUCTS.values():
        if match := product.pattern.fullmatch(name):
            try:
                granule = product.parse(product.name, match, path)
            except ValueError as error:
                raise AodgridError(f"The name of {path} is not valid: {error}. Restore its name.") from None
            if granule.collection == "007":
                refuse_unread(path)
            return granule
    refuse_unread(path)
    raise AodgridError(
        f"{path} is not named like a granule of {', '.join(PRODUCTS)}. Keep the names that the archive gave, "
        "such as MOD04_L2.A2017208.1930.061.2017316234525.hdf, since they hold the product and the date."
    )


def _name(path: str) -> str:
    return path.rpartition(os.sep)[2].rpartition("/")[2]
