"""The times of a swath's rows, in products that state only when the whole granule starts and ends."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aodgrid.products.decoding import shape_of
from aodgrid.products.files import GranuleError, GranuleFile

_ENDS = ("time_coverage_start", "time_coverage_end")


@dataclass(frozen=True)
class RowTimes:
    """The rows of ``dataset``, spread evenly over the granule's time, in seconds since 1970 in UTC."""

    dataset: str

    def are_stated(self, file: GranuleFile) -> bool:
        return file.attributes(*_ENDS).keys() >= set(_ENDS)

    def __call__(self, file: GranuleFile) -> np.ndarray:
        attrs = file.attributes(*_ENDS)
        stated = [str(attrs.get(name)) for name in _ENDS]
        start, end = pd.to_datetime(stated, format="ISO8601", utc=True, errors="coerce")
        if not start <= end:
            raise GranuleError(file.path, f"does not say when it was observed, in {' and '.join(_ENDS)}")
        n_rows = (*shape_of(file, self.dataset), 1)[0]
        return np.asarray(start.timestamp() + (end - start).total_seconds() * np.arange(n_rows) / n_rows)
