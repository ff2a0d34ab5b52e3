"""The asinh transform: a logarithm that passes through zero, for skewed data of any scale and sign."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from aodgrid.kernels.tracking import asinh_about, track_scale
from aodgrid.models.auto import constants

# Far below any measurement, and still safe to square.
_TINY = 1e-100


def plain(values: np.ndarray) -> np.ndarray:
    """The values as the one kind of array for which the kernels are compiled."""
    return np.require(values, float, ["C", "W"])


@dataclass(frozen=True, eq=False)
class Asinh:
    """``z = c + √(c² + w²) (asinh(y / w) - asinh(c / w))``, for the ``centre`` c and the ``width`` w.

    It is linear within w of zero and logarithmic beyond. Data that often go negative get a large width, and
    so stay almost as they are. Both numbers follow the record as it grows. Values near the centre do not
    move, which keeps that from looking like a change in the data.
    """

    centre: np.ndarray
    width: np.ndarray
    #: ``√(c² + w²)``, the change in z that stands for one e-folding.
    unit: np.ndarray

    @classmethod
    def running(cls, values: np.ndarray) -> Self:
        """The transform at each step of ``(series, time)`` values, from the values up to it."""
        centre, width, unit = (np.empty(values.shape) for _ in range(3))
        track_scale(plain(values), constants.WIDTH, _TINY, centre, width, unit)
        return cls(centre, width, unit)

    def picked(self, pick: Callable[[np.ndarray], np.ndarray]) -> Self:
        """The transform at the places that ``pick`` takes from an array."""
        return type(self)(pick(self.centre), pick(self.width), pick(self.unit))

    @property
    def all_zero(self) -> np.ndarray:
        """Where no value has been other than zero, so that the width is no scale of the data."""
        return self.width <= _TINY

    @cached_property
    def _centre_angle(self) -> np.ndarray:
        return np.arcsinh(self.centre / self.width)

    def forward(self, values: np.ndarray) -> np.ndarray:
        """z, for values of the transform's own shape."""
        transformed = np.empty(self.centre.shape)
        arrays = plain(values).reshape(transformed.shape), self.centre, self.width, self.unit, transformed
        asinh_about(*(array.ravel() for array in arrays))
        return transformed

    def steepness(self, transformed: np.ndarray) -> np.ndarray:
        """dy / dz, which is 1 at the centre, kept within a factor of five of that."""
        return (self.width * np.cosh(self._angle(transformed)) / self.unit).clip(0.2, 5)

    def inverse(self, transformed: np.ndarray) -> np.ndarray:
        return self.width * np.sinh(self._angle(transformed))

    def lift(self, deviation: np.ndarray) -> np.ndarray:
        """The mean of y over its median, if z is normal with this standard deviation."""
        return np.exp(np.minimum(deviation / self.unit, 1.5) ** 2 / 2)

    def _angle(self, transformed: np.ndarray) -> np.ndarray:
        """``asinh(y / w)``. The bounds keep a wild guess from a record of two or three values finite."""
        return self._centre_angle + ((transformed - self.centre) / self.unit).clip(-12, 12)
