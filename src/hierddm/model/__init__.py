"""The serialisable specification of a model, and its design on given trials."""
