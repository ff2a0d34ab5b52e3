"""Maps of plumes that drift with a known wind."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import fft

from aodgrid.core.grid import EARTH_RADIUS


def drifting_plumes(
    lat: np.ndarray,
    lon: np.ndarray,
    time: pd.DatetimeIndex,
    *,
    drift: tuple[float, float] = (0.0, 2.0),
    gusts: float = 0.0,
    size: float = 3.0,
    cloud: float = 0.0,
    seed: int = 0,
) -> xr.Dataset:
    """Simulated ``aod550``, the wind ``u`` and ``v`` that moved it in each step, and a ``cloud`` mask.

    The logarithm of AOD is a smooth random field, of which nine tenths last each step.

    Parameters
    ----------
    lat, lon : ascending and evenly spaced. Plumes that leave by one edge of a global map return by the other.
    drift : the mean motion, in rows and columns a step
    gusts : the standard deviation of the motion about that, drawn anew for each step
    size : the plumes' width, as the σ of a Gaussian in cells
    cloud : the share of cells under cloud, in patches as wide as the plumes
    """
    random, rows, columns = np.random.default_rng(seed), len(lat), len(lon)
    cell = np.array([lat[1] - lat[0], lon[1] - lon[0]])
    shape = 2 * rows, columns if np.isclose(columns * cell[1], 360) else 2 * columns
    waves = 2 * np.pi * np.array(np.meshgrid(fft.fftfreq(shape[0]), fft.rfftfreq(shape[1]), indexing="ij"))
    smooth = np.exp(-0.5 * size**2 * (waves**2).sum(axis=0))
    smooth /= np.linalg.norm(fft.irfft2(smooth, shape))

    def draw() -> np.ndarray:
        return smooth * fft.rfft2(random.standard_normal(shape, np.float32))

    motion = drift + gusts * random.standard_normal((len(time), 2))
    aod, clouds = (np.zeros((len(time), rows, columns), kind) for kind in (np.float32, bool))
    spectrum = draw()
    for step, moved in enumerate(motion):
        spectrum = 0.9 * spectrum * np.exp(-1j * np.tensordot(moved, waves, 1)) + np.sqrt(1 - 0.9**2) * draw()
        aod[step] = 0.3 * np.exp(0.5 * fft.irfft2(spectrum, shape)[:rows, :columns])
        if cloud:
            thickness = fft.irfft2(draw(), shape)[:rows, :columns]
            clouds[step] = thickness < np.quantile(thickness, cloud)
    north, east = (motion * np.radians(cell) * EARTH_RADIUS / (time[1] - time[0]).total_seconds()).T
    dims = ("time", "lat", "lon")
    winds = {"u": east[:, None, None] * np.cos(np.radians(lat))[:, None], "v": north[:, None, None]}
    return xr.Dataset(
        {"aod550": (dims, aod), "cloud": (dims, clouds)}
        | {
            name: (dims, np.broadcast_to(wind, aod.shape), {"units": "m s-1"}) for name, wind in winds.items()
        },
        {"time": time, "lat": lat, "lon": lon},
        {"title": "Simulated plumes"},
    )
