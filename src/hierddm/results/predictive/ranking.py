"""A comparison of models, in plain sentences."""

import pandas as pd

from hierddm.data.messages import plural

CLEAR_ERRORS, LEAST_DIFFERENCE = 2.0, 4.0
"""A model is clearly worse if it trails by this many standard errors and this much elpd."""


def ranking_sentences(overall: pd.DataFrame) -> list[str]:
    """Of `compare`'s table by LOO. The first names the winner, if there is one."""
    best, people = overall.index[0], overall["subjects_best"].sum()
    error = overall[["diff_se", "diff_se_subject"]].max(axis=1)
    behind = -overall["elpd_diff"]
    clear = (behind > CLEAR_ERRORS * error) & (behind > LEAST_DIFFERENCE)
    close = ", ".join(map(str, overall.index[1:][~clear.iloc[1:]]))
    lead = f"but not clearly better than {close}" if close else "clearly"
    sentences = [
        f"By LOO, {best} predicts best, {lead}. It is best for "
        f"{overall['subjects_best'].iloc[0]} of {plural(people, 'subject')}."
    ]
    for name, row in overall.iloc[1:].iterrows():
        guessed = 0 - row["diff_contaminants"]
        sentences.append(
            f"{name} is {behind[name]:,.1f} behind (SE {error[name]:,.1f}, the larger of those by "
            f"trial and by subject); probable guesses make {guessed:,.1f} of that."
        )
    for name, count in overall["unreliable"][overall["unreliable"] > 0].items():
        sentences.append(f"For {name}, LOO is unreliable on {plural(count, 'trial')} (Pareto k).")
    return sentences
