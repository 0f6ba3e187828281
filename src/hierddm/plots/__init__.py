"""Pictures of tables. Nothing here computes a result."""
