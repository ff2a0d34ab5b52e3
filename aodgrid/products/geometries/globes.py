"""Finished global maps."""

from dataclasses import dataclass

import xarray as xr

from aodgrid.core.grid import Grid
from aodgrid.products.files import GranuleFile
from aodgrid.products.geometries.placing import moment, rename
from aodgrid.products.record import Geometry, Granule, Lazy, Placed


@dataclass(frozen=True)
class Globe(Geometry):
    """A map of square cells for each day (``"D"``) or month (``"MS"``), whose columns start at 180° W."""

    step: str = "D"
    shape: tuple[int, int] = (180, 360)
    north_first: bool = True

    holds_means = True

    @property
    def resolution(self) -> float:
        return 180 / self.shape[0]

    @property
    def northward(self) -> slice:
        """The rows from south to north."""
        return slice(None, None, -1 if self.north_first else 1)

    def is_own_grid(self, resolution: float | None) -> bool:
        return resolution == self.resolution

    def place(
        self, variables: dict[str, xr.Variable], file: GranuleFile, granule: Granule, lazy: Lazy
    ) -> Placed:
        names = dict(zip(self.shape, ("lat", "lon"), strict=True))
        # The file's own axes give way to the coordinates.
        maps = {name: item for name, item in variables.items() if item.ndim != 1 or len(item) not in names}
        rename(maps, lambda item: tuple(names.get(size, dim) for dim, size in item.sizes.items()))
        maps = {name: item.isel(lat=self.northward, missing_dims="ignore") for name, item in maps.items()}
        return maps, Grid.covering(None, self.resolution).coords() | {"time": moment(granule.start)}
