"""Fits on disk."""

from hierddm.results.storage.file import Record, load_record, record_bytes

__all__ = ["Record", "load_record", "record_bytes"]
