"""The checks, in plain sentences."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from scipy.special import bdtrc

from hierddm.data.messages import join_some, plural
from hierddm.model.assumptions import Wanted
from hierddm.model.settings import Diagnostics
from hierddm.results.predictive.misfit import FALSE_ALARMS, Misfit
from hierddm.results.predictive.strain import clashes, limits
from hierddm.results.storage import Record

PARTS = {0.1: "The fastest {}", 0.5: "The {}", 0.9: "The slowest {}"}
MOST_NAMED = 8


def condition_name(row: Mapping[Any, Any], factors: list[str]) -> str:
    return ", ".join(f"{name} = {row[name]}" for name in factors)


def _noun(response: str, labels: tuple[str, str], coding: str) -> str:
    if coding == "accuracy":
        return "correct responses" if response == labels[1] else "errors"
    return f"“{response}” responses"


def _speed(check: Mapping[Any, Any], noun: str, point: Mapping[Any, Any]) -> str:
    faster, level = check["z"] > 0, check["quantile"]
    name = "median" if level == 0.5 else f"{level:g} quantile".removeprefix("0")
    text = (
        f"{PARTS[level].format(noun)} are {'faster' if faster else 'slower'} than the model "
        f"predicts: {check['observed']:.0%} of the {noun} come before its {name}, not {level:.0%}"
    )
    # The averaged quantile weights people equally, so in a sparse cell it can point the other way.
    if (point["predicted_rt"] - point["observed_rt"]) * check["z"] > 0:
        seen, expected = (f"{1000 * point[k]:,.0f} ms" for k in ("observed_rt", "predicted_rt"))
        text += f" ({seen} in the data, {expected} in the model)"
    return text + "."


def _frequency(check: Mapping[Any, Any], noun: str) -> str:
    return (
        f"There are {'more' if check['z'] > 0 else 'fewer'} {noun} than the model predicts: "
        f"{check['observed']:.1%}, not {check['predicted']:.1%}."
    )


def _sentences(
    checks: pd.DataFrame, qpf: pd.DataFrame, labels: tuple[str, str], coding: str
) -> list[str]:
    """One for each condition, response and direction, the clearest miss first."""
    factors, found = checks.attrs["factors"], dict[tuple[Any, ...], str]()
    points = {
        (condition_name(row, factors), row["response"], row["quantile"]): row
        for row in qpf.to_dict("records")
    }
    flagged = checks[checks["flagged"]].sort_values("z", key=lambda z: -z.abs())
    for check in flagged.to_dict("records"):
        where, noun = condition_name(check, factors), _noun(check["response"], labels, coding)
        if check["check"] == "rt":
            text = _speed(check, noun, points[where, check["response"], check["quantile"]])
        elif check["check"] == "probability" and check["predicted"] > 0.5:
            # A miss is plainer in the rarer response.
            other = {key: 1 - check[key] for key in ("observed", "predicted")} | {"z": -check["z"]}
            text = _frequency(other, _noun(labels[0], labels, coding))
        else:
            text = _frequency(check, "omissions" if check["check"] == "omissions" else noun)
        sentence = f"With {where}, {text[0].lower()}{text[1:]}" if where else text
        found.setdefault((where, check["check"], noun, check["z"] > 0), sentence)
    return list(found.values())


@dataclass(frozen=True, repr=False)
class Verdict:
    """Attributes:
    diagnostics: Whether the fit converged.
    clashes: Priors that the data contradict.
    wanted: The `parameter`, `term`, `kind` and `p` of each term that the model lacks and the data
        want, the clearest first.
    missing_terms: The same in sentences.
    tested: How many terms were tested.
    limits: Estimates that press on a limit.
    misses: Where the model misses the group's data, the clearest first.
    badly_fitted: The ids of the people whom it fits badly, the worst first.
    subjects: How many people there are.
    doubtful: How many of them have a misfit above their own 95% interval, or 0 if chance
        would give as many.
    """

    diagnostics: Diagnostics
    clashes: list[str]
    wanted: list[Wanted]
    missing_terms: list[str]
    tested: int
    limits: list[str]
    misses: list[str]
    badly_fitted: list[Any]
    subjects: int
    doubtful: int

    @classmethod
    def reach(
        cls, record: Record, misfit: Misfit, qpf: pd.DataFrame, wanted: list[Wanted], tested: int
    ) -> "Verdict":
        model, trials = record.model, record.model.design.trials
        people = misfit.subjects.sort_values("z", ascending=False)
        worst = people.loc[people["flagged"], "subject"].tolist()
        doubtful = int((people["observed"] > people["upper"]).sum())
        chance = misfit.subjects.attrs["chance_above_upper"]
        if doubtful and bdtrc(doubtful - 1, len(people), chance) > FALSE_ALARMS:
            doubtful = 0
        return cls(
            record.diagnostics, list(clashes(model, record.draws)),
            wanted, [term.sentence(model.design) for term in wanted], tested,
            list(limits(model, record.draws)),
            _sentences(misfit.group, qpf, trials.labels, trials.coding),
            worst, len(people), doubtful,
        )  # fmt: skip

    @property
    def doubts(self) -> list[str]:
        """Whatever speaks against the model's assumptions, the gravest first."""
        return [*self.clashes, *self.missing_terms, *self.limits]

    @property
    def on_assumptions(self) -> str:
        if self.doubts:
            return f"The data speak against {len(self.doubts)} of the model's assumptions."
        terms = f", and the data want none of the {self.tested:,} terms left out" * (
            self.tested > 1
        )
        terms += ", and the data do not want the term left out" * (self.tested == 1)
        return f"No prior clashes, no estimate is at a limit{terms}."

    @property
    def on_group(self) -> str:
        if not self.misses:
            return "No check of the group's choices or RTs finds a miss."
        return f"The model misses the group's data in {plural(len(self.misses), 'way')}."

    @property
    def on_people(self) -> str:
        if not self.badly_fitted:
            if not self.doubtful:
                return "Nobody stands out as badly fitted."
            return (
                f"No one person stands out, but {self.doubtful:,} of {self.subjects:,} have a "
                "misfit above their own 95% interval, which is more than chance gives."
            )
        return f"It fits {len(self.badly_fitted):,} of {plural(self.subjects, 'subject')} badly:"

    @property
    def on_fit(self) -> list[str]:
        """The lines that follow convergence."""
        names = join_some(map(str, self.badly_fitted), MOST_NAMED)
        misses = [f"  {miss}" for miss in self.misses[:MOST_NAMED]]
        misses += ["  fit.misfits() lists the rest."] * (len(self.misses) > MOST_NAMED)
        people = f"{self.on_people} {names}." if names else self.on_people
        doubts = [f"  {doubt}" for doubt in self.doubts]
        return [self.on_assumptions, *doubts, self.on_group, *misses, people]

    def __repr__(self) -> str:
        return "\n".join([str(self.diagnostics), *self.on_fit])
