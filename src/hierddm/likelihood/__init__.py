"""From decision time to data, once for all families."""
