import errno

from trajectories.util.errors import LabelError

READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)


class RatingError(LabelError):
    """The rater asked for something invalid, such as an unknown tag. The files are not at fault."""
