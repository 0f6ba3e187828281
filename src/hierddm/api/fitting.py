"""Sample a model and record the result."""

import hashlib
import json
import secrets
import time
import warnings
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from hierddm.bayes.checkpoint import open_checkpoint
from hierddm.bayes.sampling import Sampler
from hierddm.errors import ConvergenceWarning, InputError
from hierddm.model.bound import BoundModel
from hierddm.model.draws import Draws
from hierddm.model.settings import Settings
from hierddm.progress import progress_display
from hierddm.results.convergence import diagnose
from hierddm.results.storage import Record

LIBRARIES = ("hierddm", "pymc", "pytensor", "nutpie", "numba", "numpy", "arviz")
MOST_STORED_VALUES = 2_000_000_000


def _identity(model: BoundModel, settings: Settings) -> dict[str, object]:
    """What a checkpoint's draws depend on. More draws or other cores change none of them."""
    trials, spec = model.design.trials, model.design.spec
    used = [c for c in dict.fromkeys([*trials.reserved, *spec.columns]) if c in trials.frame]
    digest = hashlib.sha256(json.dumps([trials.coding, trials.rt_range]).encode())
    digest.update(
        pd.util.hash_pandas_object(trials.frame[used], index=False).sort_values().values.tobytes()
    )
    free = ("draws", "max_draws", "cores", "seed")
    sampler = {name: value for name, value in asdict(settings).items() if name not in free}
    return {"model": spec.keywords(), "data": digest.hexdigest(), "sampler settings": sampler}


def run_fit(
    model: BoundModel,
    settings: Settings,
    checkpoint: str | Path | None,
    progress: bool,
    earlier: Draws | None = None,
) -> Record:
    began, design = time.monotonic(), model.design
    if not design.predictors:
        raise InputError("Every parameter is fixed, so there is nothing to fit.")
    if settings.chains * (settings.draws or 0) * design.size > MOST_STORED_VALUES:
        raise InputError(
            f"So many draws of {design.size:,} coefficients pass 16 GB. Ask for fewer."
        )
    _ = model.observed
    seed = secrets.randbits(31) if settings.seed is None else settings.seed
    identity = {} if checkpoint is None else _identity(model, settings)
    identity["earlier draws"] = earlier.lp.size if earlier else 0
    with (
        open_checkpoint(checkpoint, identity, seed, settings.seed is not None) as store,
        progress_display(progress) as report,
    ):
        settings = replace(settings, seed=store.seed if store else seed)
        sampler = Sampler(model, settings, partial(diagnose, model), report, store)
        draws, diagnostics, target_accept, facts = sampler.run(earlier)
    if not diagnostics.converged:
        warnings.warn(str(diagnostics), ConvergenceWarning, stacklevel=3)
    provenance: dict[str, str | float] = {name: version(name) for name in LIBRARIES}
    provenance |= {"seconds": time.monotonic() - began, **facts}
    return Record(
        model, draws, replace(settings, target_accept=target_accept), diagnostics, provenance
    )
