"""What the package raises and warns."""

import re


class InputError(ValueError):
    """Bad data, a bad model or a bad argument. The message names the cause and the fix."""

    def __str__(self) -> str:
        """Values from arrays are shown as users would type them."""
        return re.sub(r"\bnp\.(?:\w+\(([^()]*)\)|(True|False)_)", r"\1\2", super().__str__())


class ConvergenceWarning(UserWarning):
    """A result that must not be reported as it stands."""
