class LogError(Exception):
    """A log cannot be read or written. The message names the cause and is fit to show."""


class UnknownFormatError(LogError):
    """The file is not an agent log in a known format."""


class RecordingError(LogError):
    """A run's file cannot be written, as on a full disk. To try again at once would only cost more."""


class FilterError(ValueError):
    """A filter or a search pattern makes no sense. The message says why, and is fit to show."""


class LabelError(LogError):
    """A label or a taxonomy cannot be read or written."""
