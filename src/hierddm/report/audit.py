"""The page of a data audit."""

from hierddm.data.audit import Audit
from hierddm.report.page import Report, render_page
from hierddm.report.sketches import sketch_histogram


def audit_report(audit: Audit, labels: tuple[str, str]) -> Report:
    people = []
    for subject, rows in audit.histogram.groupby("subject", observed=True):
        middles = ((rows["left"] + rows["right"]) / 2).unique()
        counts = rows["count"].to_numpy().reshape(2, -1)[::-1]
        people.append((subject, sketch_histogram(middles, counts)))
    return render_page("audit", audit=audit, people=people, labels=labels)
