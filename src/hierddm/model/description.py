"""A model in words and a table: formulas, links, fixed values and priors."""

import pandas as pd

from hierddm.model.design import Design
from hierddm.model.priors import ResolvedPrior
from hierddm.model.spec import Spec, in_report_order

CODINGS = {
    "response": "Response coding: v is evidence toward {upper!r}, the upper response.",
    "stimulus": "Stimulus coding: v is toward the right answer; dc and z are toward {upper!r}.",
    "accuracy": "Accuracy coding: v is evidence toward the right answer, the upper response.",
}


def _resolved_formula(design: Design, name: str) -> str:
    predictor = design.predictors[name]

    def joined(names: list[str]) -> str:
        return " + ".join(["1", *names[1:]] if names[0] == "Intercept" else ["0", *names])

    parts = [joined([block.name for block in predictor.group])]
    if predictor.subject:
        bar = "|" if predictor.correlated or len(predictor.subject) == 1 else "||"
        parts.append(f"({joined([block.name for block in predictor.subject])} {bar} subject)")
    return " + ".join(parts + [f"({joined([i.block.name])} | {i.column})" for i in predictor.items])


def prior_table(spec: Spec, design: Design | None = None) -> pd.DataFrame:
    """The median and 95% range are on the natural scale; the two scales are on the link's."""
    fixed, rows = design.fixed if design else spec.fixed(), []
    coding = design.trials.coding if design else None
    for name in in_report_order(spec.parameters):
        if name in fixed:
            continue
        parameter = spec.parameters[name]
        prior = ResolvedPrior(parameter, spec.priors.get(name, {}), coding)
        formula = _resolved_formula(design, name) if design else spec.texts.get(name, "1")
        personal = design.predictors[name].subject if design else spec.varies_by_subject(name)
        low, high = prior.interval()
        effect = prior.override.get("effect", parameter.prior.effect)
        subject = prior.override.get("subject", parameter.prior.subject)
        rows.append({
            "parameter": name, "formula": formula, "link": parameter.link,
            "prior median": f"{prior.median:.3g}", "95% range": f"{low:.2g} to {high:.2g}",
            "effect SD": str(effect), "subject SD scale": str(subject) if personal else "shared",
        })  # fmt: skip
    return pd.DataFrame(rows)


def conventions(spec: Spec, design: Design | None = None) -> list[str]:
    """What a reader must know to compare the numbers with another program's."""
    process = spec.process
    fixed = design.fixed if design else spec.fixed()
    idle = {"dc", "omissions", *process.family.unused(process.options)} - spec.given.keys()
    shown = [f"{name} = {value:g}" for name, value in fixed.items() if name not in idle]
    options = "".join(f", {name} {choice}" for name, choice in process.options.items())
    lines = [
        f"{process.family.title}{options}. Seconds; noise s = 1; a is the whole separation; z is "
        "relative; t is the middle of its window.",
        f"Fixed: {', '.join(shown) or 'nothing'}.",
    ]
    if design is None:
        return [
            *lines,
            "Coding comes from the trials. Under accuracy coding z is 0.5 unless given.",
        ]
    lines.append(CODINGS[design.trials.coding].format(upper=design.trials.labels[1]))
    if design.trials.coding == "accuracy" and fixed.get("z") != 0.5:
        lines.append("z is then a start nearer the right answer, not a bias toward one response.")
    if fixed.get("contaminants") != 0:
        lines.append(f"Contaminants are uniform on 0 to {design.longest:g} s.")
    return lines


def describe_model(spec: Spec, design: Design | None = None) -> str:
    table = prior_table(spec, design)
    free = list(table.get("parameter", []))
    grouping = design.between if design else spec.columns
    formulas = spec.formulas
    equal = [n for n in free if n not in formulas or not set(formulas[n].columns) & set(grouping)]
    lines = [*conventions(spec, design), table.to_string(index=False)]
    lines.append(f"Assumed equal across groups: {', '.join(equal) or 'nothing'}.")
    if spec.correlated:
        lines.append(
            f"Subject effects correlate across {', '.join(spec.correlated)}: LKJ(2) prior."
        )
    if spec.sd_by:
        lines.append(f"Each level of {spec.sd_by} has its own SDs between subjects.")
    return "\n".join(lines)
