import errno

from trajectories.util.errors import LabelError

READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)


class RequestError(LabelError):
    """What was asked makes no sense, such as an unknown tag. The files are not at fault."""
