"""A fit's predictive tables, plots and report."""

from hierddm.results.storage import Record


class Pictures:
    record: Record
