"""What the studies return: tables, and an open count of the fits that went wrong."""

import html
from collections.abc import Sequence
from functools import cached_property

import pandas as pd

from hierddm.data.messages import plural
from hierddm.model.settings import LEAST_ESS, MOST_R_HAT
from hierddm.studies import calibration, confusion, power, recovery
from hierddm.studies.replicates import Outcome

POOR_R_HAT = 1.05


class Study:
    """Many simulated data sets, each fitted.

    Attributes:
        replicates: A row for each fit, with its `status`, diagnostics and any `error`.
        results: What was measured in each fit that finished. Unconverged fits are included, since
            leaving them out would flatter the model.
        seed: Repeats the study exactly, on any executor.
    """

    def __init__(self, outcome: Outcome) -> None:
        self.replicates, self.results, self.seed = outcome.replicates, outcome.results, outcome.seed

    def summary(self) -> pd.DataFrame:
        raise NotImplementedError

    def verdict(self) -> str:
        raise NotImplementedError

    @property
    def counts(self) -> dict[str, int]:
        """Fits by status, and of the unconverged, those with divergences or a poor R-hat."""
        table = self.replicates
        statuses = ("converged", "unconverged", "failed", "lost")
        return {
            "fits": len(table),
            **{status: int((table["status"] == status).sum()) for status in statuses},
            "divergent": int((table["divergences"] > 0).sum()),
            "poorly_mixed": int((table["max_r_hat"] > POOR_R_HAT).sum()),
        }

    def _heading(self) -> list[str]:
        n, errors = self.counts, self.replicates["error"]
        lines = [
            f"{plural(n['fits'], 'fit')} of simulated data (seed {self.seed}): {n['converged']} "
            f"converged, {n['unconverged']} did not, {n['failed']} failed."
        ]
        if n["unconverged"]:
            lines.append(
                f"The tables include the fits that missed R-hat <= {MOST_R_HAT}, ESS >= "
                f"{LEAST_ESS} or no divergences. {n['poorly_mixed']} had R-hat over {POOR_R_HAT}, "
                f"and {n['divergent']} had divergences."
            )
        if n["lost"]:
            lines.append(f"INCOMPLETE: {n['lost']} were lost with their worker. Run it again.")
        if n["failed"] or n["lost"]:
            lines.append(f"The first error: {errors[errors != ''].iloc[0]}")
        return [*lines, self.verdict()]

    def _shown(self) -> tuple[pd.DataFrame, bool]:
        """The summary, and whether its index means something."""
        table = self.summary().round(3)
        return table, table.index.name is not None

    def __repr__(self) -> str:
        table, index = self._shown()
        return "\n".join([*self._heading(), table.to_string(index=index, na_rep="")])

    def _repr_html_(self) -> str:
        table, index = self._shown()
        lines = "".join(f"<p>{html.escape(line)}</p>" for line in self._heading())
        return lines + table.to_html(index=index, na_rep="")


class Recovery(Study):
    @property
    def coverage(self) -> float:
        """The share of all true parameter values that lie inside their 95% intervals."""
        return float(self.results.query("level != 'data'")["covered"].mean())

    def summary(self) -> pd.DataFrame:
        """For each quantity: `bias` and its SE, `rmse`, the intervals' `width` and `coverage`, and
        the `correlation` of estimate and truth where the truth varies."""
        return recovery.recovery_table(self.results)

    def verdict(self) -> str:
        return f"95% intervals cover {self.coverage:.1%} of the true values."


class Calibration(Recovery):
    @cached_property
    def _table(self) -> pd.DataFrame:
        return calibration.calibration_table(self.results)

    @property
    def passed(self) -> bool:
        """Whether every quantity's ranks stay inside the simultaneous band."""
        return bool(self._table["inside"].all())

    def summary(self) -> pd.DataFrame:
        """For each quantity: `coverage`, the chance `p` of ranks so uneven, and `inside`."""
        return self._table.copy()

    def curves(self) -> pd.DataFrame:
        """Each quantity's empirical CDF of ranks, and the band."""
        return calibration.rank_curves(self.results)

    def verdict(self) -> str:
        inside = self._table["inside"]
        return (
            f"{'Passed' if self.passed else 'FAILED'}: the ranks of {inside.sum()} of "
            f"{len(inside)} quantities stay inside the band. {super().verdict()}"
        )


class ModelRecovery(Study):
    def __init__(self, outcome: Outcome, names: Sequence[str]) -> None:
        super().__init__(outcome)
        self.names = list(names)

    def summary(self) -> pd.DataFrame:
        """The confusion matrix: wins by LOO, with a row for each generating model."""
        return confusion.confusion_matrix(self.results, self.names)

    def differences(self) -> pd.DataFrame:
        """In the same layout, the mean elpd minus that of the generating model."""
        return confusion.mean_differences(self.results, self.names)

    def verdict(self) -> str:
        wins = self.summary().to_numpy()
        return (
            f"LOO chose the generating model in {wins.trace()} of the {wins.sum()} data sets that "
            "every model was fitted to."
        )


class Power(Study):
    def summary(self) -> pd.DataFrame:
        """For each number of subjects and of trials a cell: `power` and its 95% interval."""
        return power.power_table(self.results)

    def verdict(self) -> str:
        return "Power is the share of studies whose 95% interval for the contrast excludes zero."
