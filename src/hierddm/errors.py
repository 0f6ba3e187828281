"""The one exception for mistakes that a user can mend."""


class InputError(ValueError):
    """Bad data, a bad model or a bad argument. The message names the cause and the fix."""
