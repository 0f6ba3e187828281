"""Studies built on the fits: recovery, calibration, mimicry and the paper."""
