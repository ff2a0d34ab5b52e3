"""The settings that decide a mosaic's values."""

from dataclasses import dataclass

from aodgrid.cubes.mosaics.target_grid import TargetGrid
from aodgrid.products.layers import Variable
from aodgrid.products.record import Product
from aodgrid.products.registry import PRODUCTS


@dataclass(frozen=True)
class Recipe:
    """How granules become maps. It pickles, and holds no file."""

    product_name: str
    variables: tuple[Variable, ...]
    target_grid: TargetGrid
    gridding: str
    platform: str | None
    freq: str
    # Retrievals are pooled within steps of this many seconds: a day, or the period if that is shorter.
    step: int
    # Whether a period is longer than a day, or than a monthly product's month: a mean of those steps' means.
    is_composite: bool

    @property
    def product(self) -> Product:
        return PRODUCTS[self.product_name]

    def outputs(self, variable: Variable) -> tuple[str, str | None, str | None]:
        """The names of a variable's mean and of its counts of retrievals and days, where it has them."""
        geometry = self.product.geometry
        count = None if geometry.holds_means else variable.count
        has_days = self.is_composite and geometry.step == "D"
        return variable.name, count, variable.count.replace("n_obs", "n_days") if has_days else None
