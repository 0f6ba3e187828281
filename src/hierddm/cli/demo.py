"""hierddm demo"""

import argparse

from hierddm.cli.common import add_output, add_sampling, sampling_options


def configure(parser: argparse.ArgumentParser) -> None:
    add_output(parser, "hierddm-demo")
    add_sampling(parser)


def run(args: argparse.Namespace) -> int:
    import pandas as pd

    from hierddm import bundled
    from hierddm.cli.results import fit_and_write
    from hierddm.data.reading import read_trials
    from hierddm.model.file import read_model_file

    print(
        "These data are simulated, so the true values are known and stand beside the estimates.\n"
        "The first run spends most of its time compiling; later ones are much quicker.\n",
        flush=True,
    )
    file = read_model_file(bundled.path("models/demo.toml"))
    trials = read_trials(bundled.path("data/demo/trials.csv"), **file.data)
    truth = pd.read_csv(bundled.path("data/demo/truth.csv"))
    fit_and_write(file.spec, trials, file.fit | sampling_options(args), args, truth=truth)
    return 0
