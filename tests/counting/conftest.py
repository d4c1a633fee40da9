from tests.annotations.conftest import data, do, in_own_folder  # noqa: F401
