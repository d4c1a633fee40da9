from tests.trajectories.tagging.labels.conftest import data, do, in_own_folder  # noqa: F401
