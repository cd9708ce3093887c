"""Exceptions for errors that a user can correct. Each message is one line that states the cause."""


class DyoloError(Exception):
    """The base class of this package's exceptions. The command line prints them without a traceback."""


class InputError(DyoloError, ValueError):
    """A file, option or parameter is invalid."""


class FrameError(InputError):
    """A single frame cannot be processed. Subsequent frames may be valid."""


class BlankFrameError(FrameError):
    """The frame has no usable content: the sensor is covered or saturated, or the pixels are corrupt."""


class MissingKeyframeError(FrameError):
    """The video packet precedes the stream's first keyframe, as at the start of most recordings."""


class ModelError(InputError):
    """A model file is missing or unreadable, or has an unsupported layout."""


class BackendError(DyoloError, RuntimeError):
    """The backend failed to initialise or to produce a valid result."""


def describe_exception(error: Exception) -> str:
    """Return the message of `error`, after its type unless it is a DyoloError, as in "KeyError: 3"."""
    return str(error) if isinstance(error, DyoloError) else f"{type(error).__name__}: {error}"
