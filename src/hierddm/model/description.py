"""A model in words and a table: formulas, links, fixed values and priors."""

import numpy as np
import pandas as pd

from hierddm.families.contract import Parameter
from hierddm.likelihood.contaminants import RtScale, Uniform
from hierddm.model.coding import Block
from hierddm.model.design import Design
from hierddm.model.predictor import Predictor
from hierddm.model.priors import EffectPrior, PriorRules, at_scale, from_link
from hierddm.model.spec import Spec, in_report_order
from hierddm.model.variation import GAIN_TERM

CODINGS = {
    "response": "Response coding: v is evidence toward {upper!r}, the upper response.",
    "stimulus": "Stimulus coding: v is toward the right answer; dc and z are toward {upper!r}.",
    "accuracy": "Accuracy coding: v is evidence toward the right answer, the upper response.",
}


def _sum(blocks: list[Block]) -> str:
    names = [block.name for block in blocks]
    return " + ".join(["1", *names[1:]] if names[0] == "Intercept" else ["0", *names])


def _resolved_formula(predictor: Predictor) -> str:
    parts = [_sum([effect.block for effect in predictor.group])]
    for bar in dict.fromkeys(effect.bar for effect in predictor.subject):
        blocks = [effect.block for effect in predictor.subject if effect.bar == bar]
        alone = len(blocks) == 1 and blocks[0].width == 1
        parts.append(f"({_sum(blocks)} {'||' if bar is None and not alone else '|'} subject)")
    parts += [f"({_sum([item.block])} | {item.column})" for item in predictor.items]
    extras = [name for name in ("gain", "lean") if getattr(predictor, name)]
    return ", ".join([" + ".join(parts), *extras])


def _level_row(parameter: Parameter, formula: str, level: EffectPrior | None) -> dict[str, str]:
    row = {"parameter": parameter.name, "formula": formula, "link": parameter.link}
    if level is None:
        return row | {"prior median": "", "95% range": ""}
    low, median, high = from_link(parameter.link, level.mean + level.scale * np.r_[-1.96, 0, 1.96])
    return row | {"prior median": f"{median:.3g}", "95% range": f"{low:.2g} to {high:.2g}"}


def prior_table(spec: Spec, design: Design | None = None) -> pd.DataFrame:
    """The prior on each free parameter's level, on the natural scale."""
    fixed, rows = design.fixed if design else spec.fixed(), []
    for name in in_report_order(name for name in spec.parameters if name not in fixed):
        if design:
            predictor = design.predictors[name]
            first = predictor.group[0]
            level = None if first.block.term else first.prior
            row = _level_row(predictor.parameter, _resolved_formula(predictor), level)
        else:
            parameter = at_scale(spec.parameters[name], spec.rt_scale or RtScale())
            level = PriorRules(parameter, spec.priors.get(name, {}), None).level()
            row = _level_row(parameter, spec.texts.get(name, "1"), level)
        varies = bool(design.predictors[name].subject) if design else spec.varies_by_subject(name)
        rows.append(row | {"people": "differ" if varies else "share it"})
    return pd.DataFrame(rows)


def term_table(design: Design) -> pd.DataFrame:
    """The priors on each term's effect and on its SD over people or items, on the link scale."""
    rows = []
    for name in in_report_order(design.predictors):
        p = design.predictors[name]
        effects = {e.block.name: str(e.prior) for e in p.group if e.block.term}
        sds = {e.block.name: e.scale for e in p.subject}
        sds |= {f"{e.block.name} | {e.column}": e.scale for e in p.items}
        sds |= {GAIN_TERM: p.gain} if p.gain else {}
        fading = {e.block.name: f", fading below {e.least:.2g}" for e in p.subject if e.least}
        effects |= {"(lean)": str(EffectPrior(0.0, p.lean))} if p.lean else {}
        for term in dict.fromkeys([*sds, *effects]):
            sd = f"half-normal({sds[term]:.2g}){fading.get(term, '')}" if term in sds else ""
            rows.append((name, term, effects.get(term, ""), sd))
    return pd.DataFrame(rows, columns=["parameter", "term", "prior on effect", "prior on SD"])


def column_roles(design: Design) -> list[str]:
    """Which columns are factors, and which have slopes."""
    lines = [f"Factors: {', '.join(design.factors)}."] * bool(design.factors)
    if means := [f"{column} (mean {mean:.3g})" for column, mean in design.covariates.items()]:
        lines.append(
            f"Slopes: {', '.join(means)}. Estimates are at the mean. If the numbers only name "
            f"conditions, write C({next(iter(design.covariates))})."
        )
    return lines


def shown_fixed(spec: Spec, fixed: dict[str, float], design: Design | None) -> dict[str, float]:
    """Without those that play no part."""
    idle = {"dc", "omissions", *spec.process.family.unused(spec.process.options)}
    uniform = isinstance(design.contaminants, Uniform) if design else spec.contaminant_max
    idle -= spec.given.keys()
    idle |= {"fast_share"} if uniform or fixed.get("contaminants") == 0 else set()
    return {name: x for name, x in fixed.items() if name not in idle}


def conventions(spec: Spec, design: Design | None = None) -> list[str]:
    """What a reader must know to compare the numbers with another program's."""
    process = spec.process
    fixed = design.fixed if design else spec.fixed()
    shown = [f"{name} = {value:g}" for name, value in shown_fixed(spec, fixed, design).items()]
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
        lines.append(str(design.contaminants))
    return [*lines, *column_roles(design)]


def describe_model(spec: Spec, design: Design | None = None) -> str:
    table = prior_table(spec, design)
    free = list(table.get("parameter", []))
    grouping = design.between if design else []
    formulas = spec.formulas
    equal = [n for n in free if n not in formulas or not set(formulas[n].columns) & set(grouping)]
    lines = [*conventions(spec, design), table.to_string(index=False)]
    if design is None:
        lines.append("Priors on effects suit their kind: `describe(trials)` lists them.")
    elif len(terms := term_table(design)):
        lines += ["On the link scale:", terms.to_string(index=False)]
    if design and grouping:
        groups = {*grouping} & {*design.factors, spec.sd_by}
        claim = "equal across groups" if groups else f"unrelated to {', '.join(grouping)}"
        lines.append(f"Assumed {claim}: {', '.join(equal) or 'nothing'}.")
    if spec.correlated:
        lines.append(
            f"Subject effects correlate across {', '.join(spec.correlated)}: LKJ(2) prior."
        )
    if spec.sd_by:
        lines.append(f"Each level of {spec.sd_by} has its own SDs between subjects.")
    return "\n".join(lines)
