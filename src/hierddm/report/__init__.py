"""Self-contained HTML pages. Templates escape all text, and the pages hold no scripts."""
