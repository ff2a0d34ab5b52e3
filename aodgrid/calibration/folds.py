"""Which times are held out together."""

import numpy as np

FOLDS = 5
# With fewer years, leaving one out would leave too little of each season, so months are left out.
_FEWEST_YEARS = 4


def time_folds(times: np.ndarray) -> np.ndarray:
    """The fold of each time: the years in turn or, if they are few, the months."""
    years, months = (np.unique(times.astype(unit), return_inverse=True)[1] for unit in ("M8[Y]", "M8[M]"))
    return (years if years.max() + 1 >= _FEWEST_YEARS else months) % FOLDS
