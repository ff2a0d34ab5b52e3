"""The xarray engine ``"aodgrid"``. xarray imports this module on every ``open_dataset``, so it is light."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import xarray as xr
from xarray.backends import BackendEntrypoint


class GranuleBackend(BackendEntrypoint):
    """Open one satellite granule lazily, decoded, in its own geometry.

    Every dataset keeps its name and holds physical values, unscreened; flags stay integers. The product's
    main layer, or those in ``layer``, is added as `open_cube` names it and screened by ``qa``.
    The granule may lie at an address, which takes `open_cube`'s ``storage_options``.
    """

    description = "Open MODIS, VIIRS and Sentinel-5P granules with aodgrid"

    def open_dataset(  # type: ignore[override]
        self,
        filename_or_obj: object,
        *,
        drop_variables: str | Iterable[str] | None = None,
        layer: str | list[str] | None = None,
        qa: str = "recommended",
        storage_options: Mapping[str, Any] | None = None,
    ) -> xr.Dataset:
        from aodgrid.products.single import open_granule, release

        ds = open_granule(filename_or_obj, layer, qa, storage_options)
        ds = ds.drop_vars(drop_variables or (), errors="ignore")
        ds.set_close(release)
        return ds

    def guess_can_open(self, filename_or_obj: object) -> bool:
        # Granules in netCDF are left to the engines that users already expect for them.
        if not isinstance(filename_or_obj, str | os.PathLike) or not str(filename_or_obj).endswith(".hdf"):
            return False
        from aodgrid.products.registry import is_granule

        return is_granule(filename_or_obj)
