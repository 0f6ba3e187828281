"""A comparison of models, in plain sentences."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from hierddm.data.messages import plural

CLEAR_ERRORS, LEAST_DIFFERENCE = 2.0, 4.0
"""A model is clearly worse if it trails by this many standard errors and this much elpd."""


def blind_spot(name: Any, best: Any, terms: Sequence[str] = ()) -> str:
    named = f" ({', '.join(terms)})" if terms else ""
    return (
        f"{name} and {best} differ by a term that compares people{named}. LOO over trials cannot "
        "see such an effect, however large, because each person's own effects absorb it. Test it "
        "with fit.contrast or fit.bayes_factor."
    )


def ranking_sentences(overall: pd.DataFrame) -> list[str]:
    """Of `compare`'s table by LOO. The first names the winner, if there is one."""
    best, people = overall.index[0], overall["subjects_best"].sum()
    error = overall[["diff_se", "diff_se_subject"]].max(axis=1)
    behind, blind = -overall["elpd_diff"], overall["differs_between_people"]
    clear = (behind > CLEAR_ERRORS * error) & (behind > LEAST_DIFFERENCE)
    close = ", ".join(map(str, overall.index[1:][~(clear | blind).iloc[1:]]))
    lead = f"but not clearly better than {close}" if close else "clearly"
    sentences = [blind_spot(name, best) for name in overall.index[blind]]
    if close or not (blind & ~clear).any():
        sentences.insert(0, (
            f"By LOO, {best} predicts best, {lead}. It is best for "
            f"{overall['subjects_best'].iloc[0]} of {plural(people, 'subject')}."
        ))  # fmt: skip
    for name, row in overall.iloc[1:].iterrows():
        guessed = 0 - row["diff_contaminants"]
        sentences.append(
            f"{name} is {behind[name]:,.1f} behind (SE {error[name]:,.1f}, the larger of those by "
            f"trial and by subject); probable guesses make {guessed:,.1f} of that."
        )
    for name, count in overall["unreliable"][overall["unreliable"] > 0].items():
        sentences.append(f"For {name}, LOO is unreliable on {plural(count, 'trial')} (Pareto k).")
    return sentences
