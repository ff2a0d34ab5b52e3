"""MODIS Level 3 atmosphere maps at one degree: daily (MOD08_D3, MYD08_D3) and monthly (MOD08_M3, MYD08_M3).

They are made from screened retrievals and carry no flags. Layers with a band for each wavelength have 550 nm
second, and go by Earth Engine's names, which end in ``_550``.
"""

from aodgrid.core.aliases import AOD, COMBINED, DEEP_BLUE, LEVEL_3_DARK_TARGET, LEVEL_3_LAND, alias
from aodgrid.core.attributes import AOD_ATTRS
from aodgrid.products.geometries.globes import Globe
from aodgrid.products.hdf4.file import Hdf4File
from aodgrid.products.nasa import MODIS_PLATFORMS, name_pattern, parse_month, parse_name
from aodgrid.products.record import PRESCREENED, Layer, Product, screened


def _layers(statistic: str) -> dict[str, Layer]:
    def aod(stem: str, band: int | None = None) -> Layer:
        return Layer(AOD, AOD_ATTRS, screened(stem + statistic, PRESCREENED, band=band, packed=True))

    fine = f"Aerosol_Optical_Depth_Small_Ocean{statistic}"
    fine_attrs = {"long_name": "fine-mode aerosol optical depth at 550 nm over ocean", "units": "1"}
    return {
        **{alias(stem): aod(stem) for stem in (COMBINED, LEVEL_3_DARK_TARGET, DEEP_BLUE)},
        f"{LEVEL_3_LAND}{statistic}_550": aod(LEVEL_3_LAND, 1),
        f"{fine}_550": Layer(f"{fine}_550", fine_attrs, screened(fine, PRESCREENED, band=1, packed=True)),
    }


PRODUCTS = tuple(
    Product(
        name=f"MxD08_{kind}",
        pattern=name_pattern(f"(?P<platform>M[OY]D)08_{kind}", "globe"),
        parse=parse,
        open=Hdf4File,
        geometry=Globe(step),
        layers=_layers(statistic),
        platforms=MODIS_PLATFORMS,
    )
    for kind, step, statistic, parse in (
        ("D3", "D", "_Mean", parse_name),
        ("M3", "MS", "_Mean_Mean", parse_month),
    )
)
