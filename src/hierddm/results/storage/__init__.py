"""Fits on disk."""

from hierddm.results.storage.file import Record, load_record, save_record

__all__ = ["Record", "load_record", "save_record"]
