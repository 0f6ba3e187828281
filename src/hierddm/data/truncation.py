"""The limits that the likelihood is truncated to, once any walls have been found."""

import numpy as np
import pandas as pd

from hierddm.data.edges import LOWER, UPPER
from hierddm.data.messages import listing
from hierddm.data.rows import Rows
from hierddm.data.screens import design_columns
from hierddm.data.trials import LIMITS
from hierddm.data.walls import Wall, find_walls
from hierddm.data.window import HIGH, LOW, NEAR_DEADLINE, Range, parse_range, trim
from hierddm.errors import InputError


def _place(wall: Wall) -> str:
    least, most = np.nanmin(wall.seconds), np.nanmax(wall.seconds)
    place = f"a wall at {least:g} s" if least == most else f"walls from {least:g} to {most:g} s"
    return f"{place} (by {listing(wall.by)})" if wall.by else place


def _refuse_late_deadline(rows: Rows, wall: Wall, behind: np.ndarray) -> None:
    """Many omissions behind a wall ran out of time there, and not at the deadline."""
    omitted = behind & rows.derived["omitted"].to_numpy()
    if omitted.sum() > 0.02 * behind.sum():
        raise InputError(
            f"RTs end at {_place(wall)}, well before the deadline, and there is no response in "
            f"{rows.locate(omitted)}. Give the real time limit as deadline=, in a column if it "
            'varies. If the deadline is right, give omissions="censor".'
        )


def truncate_at_walls(
    rows: Rows, outcomes: list[str], omissions: str | None, timeouts_dropped: bool
) -> None:
    """Under omissions="censor" the deadline is taken to explain the upper end."""
    derived = rows.derived
    answered = np.flatnonzero(~derived["omitted"].to_numpy())
    censored = len(answered) < len(rows)
    rt, person, low, high, deadline = (
        derived[name].to_numpy()[answered if censored else slice(None)]
        for name in ("rt", "person", *LIMITS, "deadline")
    )
    columns = {
        name: rows.cells[name].iloc[answered] if censored else rows.cells[name]
        for name in design_columns(rows, outcomes)
        if name != "subject"
    }
    high = np.minimum(high, NEAR_DEADLINE * deadline)
    if omissions == "censor":
        high = np.where(np.isfinite(deadline), -np.inf, high)
    found = find_walls(rt, person, columns, low, high)
    for wall in found:
        name, inner = (LOW, np.fmax) if wall.side is LOWER else (HIGH, np.fmin)
        seconds = wall.seconds
        if censored:  # An omission stands behind the same wall as the trials that are like it.
            seconds = pd.Series(seconds, derived.index[answered]).reindex(derived.index)
            keys = [derived[x] if x == "subject" else rows.cells[x] for x in wall.by]
            seconds = seconds.groupby(keys or np.zeros(len(rows))).transform("first")
            if wall.side is UPPER:
                _refuse_late_deadline(rows, wall, seconds.notna().to_numpy())
        derived[name] = inner(derived[name], seconds)
        verb = "end" if wall.side is UPPER else "begin"
        rows.notes.append(
            f"RTs {verb} at {_place(wall)}, as if trimmed, so the likelihood is truncated there."
        )
    unlimited = np.isinf(derived[HIGH])
    if timeouts_dropped and unlimited.any():
        slowest = np.ceil(1000 * rt.max() + 1e-6) / 1000
        derived[HIGH] = derived[HIGH].mask(unlimited, slowest)
        rows.notes.append(
            f"Timeouts were dropped, so the likelihood is truncated after the slowest RT, at "
            f"{slowest:g} s. deadline= would use them."
        )
    if found:
        rows.notes.append("walls=False turns the search for walls off.")
        if np.isfinite(deadline).any():
            trim(rows)


def settle_range(rows: Rows) -> Range:
    """The limits that hold for every trial. A column of limits stays only if they differ."""
    derived = rows.derived
    low, uncensored = derived[LOW], derived[HIGH][np.isinf(derived["deadline"])]
    widest = float(low.min()), float(uncensored.max() if len(uncensored) else np.inf)
    for name, values, end in zip(LIMITS, (low, uncensored), widest, strict=True):
        if (values == end).all():
            del derived[name]
    if np.isinf(derived["deadline"]).all():
        del derived["deadline"]
    return parse_range(widest)
