"""The errors that a user can cause, and mend."""


class RetrievalError(Exception):
    """A failure whose message names the thing that failed and the cause, in the user's words."""


class ExistsError(RetrievalError):
    """Writing would replace a file, and was not told that it may."""


class WeightsUnavailableError(RetrievalError):
    """A network's weights are neither on this machine nor reachable."""
