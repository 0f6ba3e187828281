"""The data beside what the posterior predicts, as tables."""
