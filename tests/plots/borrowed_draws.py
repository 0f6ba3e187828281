"""Fits of other trials that borrow a posterior, so that tests need not sample again."""

from dataclasses import replace

import hierddm as hd
from hierddm.model.bound import BoundModel

HOSTILE = {"easy": "$x^ $", "hard": "_<script>alert(1)</script>"}


def with_trials(fit, trials):
    """The design is kept, because how a new one codes its levels depends on the RTs."""
    model = BoundModel.of(replace(fit.record.model.design, trials=trials))
    return hd.Fit(replace(fit.record, model=model))


def with_frame(fit, frame):
    return with_trials(fit, replace(fit.trials, frame=frame))


def with_hostile_labels(fit):
    frame = fit.trials.frame
    frame = frame.assign(
        difficulty=frame["difficulty"].replace(HOSTILE),
        subject=frame["subject"].replace({"cy": 'cy"><img src=x>$\\bad$'}),
    )
    trials = replace(fit.trials, frame=frame, labels=("$5", "<b>$10 or $\\no$</b>"))
    return hd.Fit(replace(fit.record, model=BoundModel.build(fit.model.spec, trials)))
