"""The fork server imports this, so that each doomed process starts with its sampler compiled."""

import gc

from studies.small_study import DESIGN, MODEL, QUICK, TRUTH

import hierddm as hd
import hierddm.cli.results

hd.recover(MODEL, DESIGN, TRUTH, replicates=1, **QUICK)
# A spent sampler waits for its threads when it is freed, and a forked process has none of them.
gc.collect()
