class LogError(Exception):
    """A log cannot be read or written. The message names the cause, and can be shown to the user."""


class UnknownFormatError(LogError):
    """The file is not an agent log in a known format."""


class RecordingError(LogError):
    """A run's file cannot be written, as on a full disk. Retrying at once would only spend more."""


class FilterError(ValueError):
    """A filter or a search pattern is invalid. The message says why, and can be shown to the user."""


class LabelError(LogError):
    """A label or a taxonomy cannot be read or written."""
