"""What the package raises and warns."""


class InputError(ValueError):
    """Bad data, a bad model or a bad argument. The message names the cause and the fix."""


class ConvergenceWarning(UserWarning):
    """A result that must not be reported as it stands."""
