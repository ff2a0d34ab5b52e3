from aodgrid.accessor import AodAccessor as AodAccessor
from aodgrid.calibration.calibration import Calibration as Calibration
from aodgrid.calibration.harmonize import harmonize as harmonize
from aodgrid.core.catalog import catalog as catalog
from aodgrid.core.errors import AodgridError as AodgridError
from aodgrid.core.version import __version__ as __version__
from aodgrid.cubes.download import download as download
from aodgrid.cubes.ingest import ingest as ingest
from aodgrid.cubes.inventory import inventory as inventory
from aodgrid.cubes.open import open_cube as open_cube
from aodgrid.cubes.samples import open_sample as open_sample
from aodgrid.cubes.search import search as search
from aodgrid.forecasting.fitted import FittedModel as FittedModel
from aodgrid.loading import load_model as load_model
from aodgrid.products.tables.open import open_series as open_series

from . import models as models
