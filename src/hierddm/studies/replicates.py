"""Simulate, fit and measure, many times over, and keep each result as it arrives."""

import secrets
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError, Executor
from contextlib import closing, nullcontext
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hierddm.bayes.checkpoint import Checkpoint, open_checkpoint
from hierddm.bayes.sampling import Sampler
from hierddm.errors import InputError
from hierddm.model.bound import BoundModel
from hierddm.model.draws import Draws
from hierddm.model.settings import Diagnostics, Settings
from hierddm.model.spec import Spec
from hierddm.parallel import as_finished, local_threads, one_core, stop_if_abandoned
from hierddm.progress import progress_display
from hierddm.results.convergence import diagnose
from hierddm.studies.simulation import Scenario, Simulation

type Measure = Callable[[Simulation, BoundModel, Draws], pd.DataFrame]
type Result = dict[str, Any]

DIAGNOSTICS = ("max_r_hat", "min_ess_bulk", "divergences")
_first_use = threading.Lock()
_warmed: set[tuple[str, str]] = set()


class Job(NamedTuple):
    labels: dict[str, Any]
    """The columns that name this replicate in tables."""
    data_key: tuple[int, ...]
    """With the study's seed it decides the data: jobs that share it fit the same trials."""
    scenario: Scenario
    fitted: Spec
    measure: Measure
    fit_number: int = 0

    @property
    def key(self) -> tuple[int, ...]:
        return (*self.data_key, self.fit_number)


def _sample(model: BoundModel, settings: Settings) -> tuple[Draws, Diagnostics]:
    sampler = Sampler(model, settings, partial(diagnose, model), lambda *_: stop_if_abandoned())
    return sampler.run()[:2]


def _fit_and_measure(settings: Settings, job: Job) -> Result:
    rng = np.random.default_rng([settings.seed or 0, *job.data_key])
    # Importing and compiling are not safe in two threads at once, so a token fit goes first.
    with _first_use:
        simulation = job.scenario.simulate(rng)
        model = BoundModel.build(job.fitted, simulation.trials)
        if (kind := (job.fitted.process.family.name, settings.sampler)) not in _warmed:
            _sample(model, replace(settings, draws=4, tune=10, chains=1, cores=1))
            _warmed.add(kind)
    draws, diagnostics = _sample(model, replace(settings, seed=int(rng.integers(2**62)), cores=1))
    return {
        "status": "converged" if diagnostics.converged else "unconverged",
        **{name: diagnostics[name] for name in DIAGNOSTICS},
        "rows": job.measure(simulation, model, draws).to_dict("list"),
    }


def _failure(status: str, error: BaseException) -> Result:
    return {"status": status, "error": f"{type(error).__name__}: {error}", "rows": {}}


def run_replicate(settings: Settings, job: Job) -> Result:
    """Data that defeat the fit are a result. Trouble with the machine is not, and is raised."""
    try:
        with one_core():
            return _fit_and_measure(settings, job)
    except (CancelledError, ImportError, MemoryError, OSError):
        raise
    except Exception as error:
        return _failure("failed", error)


@dataclass(frozen=True)
class Outcome:
    replicates: pd.DataFrame
    """A row for each fit: `status` ("converged", "unconverged", "failed", or "lost" with its
    worker), its diagnostics, and any `error`."""
    results: pd.DataFrame
    """What was measured in each fit that finished, whether or not it converged."""
    seed: int


def _gather(jobs: Sequence[Job], results: Mapping[int, Result], seed: int) -> Outcome:
    pairs = [(job.labels, results[number]) for number, job in enumerate(jobs)]
    columns = [*jobs[0].labels, "status", *DIAGNOSTICS, "error"]
    rows = [labels | {"error": ""} | result for labels, result in pairs]
    replicates = pd.DataFrame(rows, columns=columns)
    tables = [pd.DataFrame(labels | result["rows"]) for labels, result in pairs if result["rows"]]
    if not tables:
        raise InputError(
            f"INCOMPLETE: no replicate finished. The first said: {replicates['error'].iloc[0]}"
        )
    return Outcome(replicates, pd.concat(tables, ignore_index=True), seed)


def _check(jobs: Sequence[Job]) -> None:
    """Meet a user's mistakes here, once, and not as hundreds of failed replicates."""
    for job in {(id(job.scenario), id(job.fitted)): job for job in jobs}.values():
        trials = job.scenario.simulate(np.random.default_rng(0)).trials
        model = BoundModel.build(job.fitted, trials)
        if not model.design.predictors:
            raise InputError("Every parameter is fixed, so there is nothing to fit.")
        _ = model.observed


@dataclass(frozen=True)
class Runner:
    settings: Settings
    """For every fit, except that `cores` is the number of fits at once."""
    checkpoint: str | Path | None = None
    executor: Executor | None = None
    progress: bool = True

    def run(self, jobs: Sequence[Job], identity: dict[str, Any]) -> Outcome:
        """`identity` is whatever must not change between runs. More replicates may be added."""
        _check(jobs)
        given = self.settings.seed
        seed = secrets.randbits(31) if given is None else given
        sampling = {"sampler settings": asdict(replace(self.settings, seed=None, cores=None))}
        with open_checkpoint(
            self.checkpoint, identity | sampling, seed, given is not None
        ) as store:
            return self._finish(jobs, store, store.seed if store else seed)

    def _finish(self, jobs: Sequence[Job], store: Checkpoint | None, seed: int) -> Outcome:
        saved = (store.read_replicate(job.key) if store else None for job in jobs)
        results = {number: result for number, result in enumerate(saved) if result}
        due = [number for number in range(len(jobs)) if number not in results]
        function = partial(run_replicate, replace(self.settings, seed=seed))
        stage = f"Simulating and fitting {len(jobs):,} times"
        stage += f" ({len(results):,} already saved)" if results else ""
        pool = nullcontext(self.executor) if self.executor else local_threads(self.settings.cores)
        with (
            progress_display(self.progress) as report,
            pool as executor,
            one_core(),  # so that no thread, as it ends, gives BLAS its cores back under another
            closing(as_finished(function, [jobs[number] for number in due], executor)) as finished,
        ):
            report(stage, len(results), len(jobs))
            for position, future in finished:
                number = due[position]
                error = CancelledError() if future.cancelled() else future.exception()
                results[number] = _failure("lost", error) if error else future.result()
                if store and not error:
                    store.write_replicate(jobs[number].key, results[number])
                report(stage, len(results), len(jobs))
        return _gather(jobs, results, seed)
