"""A term that a model lacks and the data want, and how to say so."""

from typing import NamedTuple

from hierddm.model.design import Design


class Wanted(NamedTuple):
    parameter: str
    term: str
    kind: str
    """A term "within" or "between" people, or "people" for their variation in one that is there."""
    p: float
    """Allowing for the number of tests of its kind."""

    def sentence(self, design: Design) -> str:
        name, term = self.parameter, self.term
        p = "p < .001" if self.p < 0.001 else f"p = {self.p:.3f}".replace("0.", ".")
        if self.kind == "people":
            return (
                f"People differ in the effect of {term} on {name} ({p}), and the model takes them "
                f"to be alike, so that effect looks too sure. Add ({term} | subject) to {name}."
            )
        written = design.spec.texts.get(name, "1").split("~")[-1].strip()
        formula = term if written == "1" else f"{written} + {term}"
        return (
            f"{name} depends on {term} ({p}), and the model leaves that out, so other parameters "
            f'may show effects that belong to it. Refit with {name}="{formula}", and '
            "read the verdict again."
        )
