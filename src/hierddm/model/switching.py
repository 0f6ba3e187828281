"""One design under another family."""

from collections.abc import Mapping
from typing import Any

from hierddm.errors import InputError
from hierddm.model.spec import Spec


def switch_family(spec: Spec, family: str, overrides: Mapping[str, Any]) -> tuple[Spec, str]:
    """The new specification, and a sentence on what it adds and drops.

    An override of None removes a setting. A fixed value or a prior never crosses into other units.
    """
    absolute = {"sz_absolute": "1"} if "sz_absolute" in spec.given else {}
    target = Spec.from_keywords({"family": family})
    if target.process.family.has_start_range:
        target = Spec.from_keywords({"family": family, **absolute})
    old, new = spec.parameters, target.parameters
    title = target.process.family.title

    def carries(name: str, what: str, remedy: str) -> bool:
        if name in new and new[name].unit != old[name].unit:
            raise InputError(
                f"{what} {name} is in other units in the {title} model ({new[name].unit}, not "
                f"{old[name].unit}), so it cannot be carried over. {remedy}"
            )
        return name in new

    keywords = spec.keywords() | {"family": family}
    for option, choice in spec.process.chosen.items():
        if choice not in target.process.family.options.get(option, ()):
            del keywords[option]
    for name, value in spec.given.items():
        remedy = f"Pass {name}= to with_family: a number, a formula, or None to estimate it."
        # Zero is zero in any unit.
        unitless = isinstance(value, str) or value == 0 or name in overrides
        if name not in new or not (unitless or carries(name, "The fixed value of", remedy)):
            del keywords[name]
    if "sz" in overrides or "sz_absolute" in overrides:
        keywords |= {"sz": None, "sz_absolute": None}
    fixed_now = {name for name, x in overrides.items() if isinstance(x, int | float)}
    if "priors" not in overrides:
        remedy = "Pass priors= to with_family."
        keywords["priors"] = {
            name: prior
            for name, prior in spec.priors.items()
            if name not in fixed_now and carries(name, "The prior on", remedy)
        }
    keywords["correlated"] = [n for n in spec.correlated if n in new and n not in fixed_now]
    if spec.pooled is not None:
        shared = [name for name, p in new.items() if name not in old and not p.by_subject]
        keywords["pooled"] = [name for name in spec.pooled if name in new] + shared

    result = Spec.from_keywords(keywords | dict(overrides))
    unused = result.process.family.unused(result.process.options)
    added = [name for name in result.parameters if name not in old and name not in unused]
    dropped = [name for name in old if name not in result.parameters]
    return result, (
        f"{title}: adds {', '.join(added) or 'nothing'}; drops {', '.join(dropped) or 'nothing'}."
    )
