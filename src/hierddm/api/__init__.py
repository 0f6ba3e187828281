"""The thin public classes. Each imports what it needs only when it is called."""
