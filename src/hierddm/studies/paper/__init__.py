"""Ratcliff & Smith (2004), and the exercises of Smith & Ratcliff (2015), reproduced."""

PARTS = (
    "experiment1", "experiment2", "experiment3", "van_zandt", "mimicry", "sampling", "accuracy",
    "chapter",
)  # fmt: skip
