"""Where rates come from: the list-price catalogue and the user's own file."""

from runtally.drivers.prices._catalogue import list_rate
from runtally.drivers.prices._data import CatalogueData, catalogue_edition, update_catalogue
from runtally.drivers.prices._rate_file import likely_per_token, load_rates, read_rate_file
