"""Reading, checking, auditing and writing trials."""

from hierddm.data.reading import read_trials
from hierddm.data.tables import read_table
from hierddm.data.trials import Trials

__all__ = ["Trials", "read_table", "read_trials"]
