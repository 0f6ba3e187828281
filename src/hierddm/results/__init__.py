"""Summaries, contrasts, predictions, comparison and storage."""
