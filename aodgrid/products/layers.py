"""What ``layer=`` and ``qa=`` mean for a product."""

import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from aodgrid.core.aliases import AOD
from aodgrid.core.errors import AodgridError, choose, suggestion
from aodgrid.core.types import Attrs
from aodgrid.products.files import GranuleFile, Header
from aodgrid.products.record import Layer, Product, Source

_BANDED = re.compile(r"(.+)\[(\d{1,4})\]")
_NO_UNITS = {"none": "1", "unitless": "1", "degrees": "degree"}


@dataclass(frozen=True)
class Variable:
    """A variable of a cube: its name, the name of its count, and where its values come from."""

    name: str
    count: str
    attrs: Attrs
    source: Source


def choose_variables(
    product: Product,
    layer: str | Iterable[str] | None,
    qa: str,
    sample: Callable[[], AbstractContextManager[GranuleFile]],
) -> tuple[Variable, ...]:
    """The variables that ``layer`` asks for. ``sample`` opens a granule, to look up a dataset by its name."""
    qa = choose("qa", qa, product.default_layer.sources)
    names = [next(iter(product.layers))] if layer is None else [layer] if isinstance(layer, str) else layer
    if not isinstance(names, list | tuple) or not names or not all(isinstance(name, str) for name in names):
        raise AodgridError(
            f"layer must be a name or a list of names, not {layer!r}. {suggestion('', product.layers)}"
        )
    layers: dict[str, Layer] = {}
    for name in names:
        if (key := _known(product, name)) is not None:
            layers[key] = product.layers[key]
        else:
            with sample() as file:
                layers[name] = _any_dataset(product, name, file)
    outputs = [layer.variable for layer in layers.values()]
    variables = []
    for (key, found), name in zip(layers.items(), outputs, strict=True):
        if outputs.count(name) > 1:
            name = f"{name}_{key.replace('-', '_')}" if key.islower() else key
        count = "n_obs" if len(layers) == 1 or name == AOD else f"{name}_n_obs"
        variables.append(Variable(name, count, found.attrs, found.sources[qa]))
    return tuple(variables)


def _known(product: Product, name: str) -> str | None:
    """The key of the layer that has this name, or that comes from the dataset of this name."""
    plain = name.strip().lower().replace("_", "-").replace(" ", "-")
    for key, layer in product.layers.items():
        if name in (key, layer.sources["recommended"].dataset) or plain in (key, layer.variable):
            return key
    return None


def _any_dataset(product: Product, name: str, file: GranuleFile) -> Layer:
    dataset, band = (match[1], int(match[2])) if (match := _BANDED.fullmatch(name)) else (name, None)
    if dataset not in file.names:
        near = suggestion(name, {*product.layers, *file.names}).partition("Choose")[0].strip()
        near, known = near and f"{near} ", ", ".join(product.layers)
        raise AodgridError(
            f"Unknown layer {name!r} for {product.name}. {near}Choose from: {known}, "
            "or a dataset that xarray.open_dataset(granule, engine='aodgrid') lists."
        )
    header = file.header(dataset)
    by_overpass = product.geometry.is_stacked
    rank = 2 + (by_overpass or band is not None)
    if len(header.shape) != rank or (
        band is not None and (by_overpass or band >= header.shape[product.geometry.band_axis(file, dataset)])
    ):
        raise AodgridError(
            f"layer={name!r} is not one map: {dataset} has the dimensions {header.dims} of {header.shape}. "
            f"Where it has bands, choose one from 0, as in layer='{dataset}[1]'."
        )
    # Another band of a known layer is screened as that layer is.
    if (key := _known(product, dataset)) is not None:
        sources = {rule: replace(source, band=band) for rule, source in product.layers[key].sources.items()}
    else:
        rules = product.default_layer.sources
        sources = {rule: Source(dataset, product.screens.get(rule), band) for rule in rules}
    return Layer(dataset if band is None else f"{dataset}_{band}", describe(header), sources)


def describe(header: Header) -> dict[str, str]:
    """The attributes of a dataset that stay true of its unpacked values."""
    attrs = {
        name: str(header.attrs[name])
        for name in ("standard_name", "long_name", "flag_meanings")
        if name in header.attrs
    }
    units = str(header.attrs.get("units", header.attrs.get("unit", ""))).strip()
    return attrs | ({"units": _NO_UNITS.get(units.lower(), units)} if units else {})
