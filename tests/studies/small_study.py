"""One small simulated study, so that the tests which sample share a compilation."""

import hierddm as hd

PLAIN = {"sv": 0, "sz": 0, "st": 0, "contaminants": 0}
MODEL = hd.Model(v="task", **PLAIN)
DESIGN = {"subjects": 3, "trials": 40, "within": {"task": ["easy", "hard"]}, "coding": "accuracy"}
TRUTH = {"v": {"easy": 2.5, "hard": 0.5}, "a": 1.4, "t": 0.3}
TRUTH["sds"] = {"v": 0.1, "a": 0.2, "t": 0.3}
QUICK = {"chains": 1, "draws": 100, "tune": 80, "seed": 1, "progress": False}
