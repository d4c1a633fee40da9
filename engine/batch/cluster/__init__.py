"""Run a batch on a Dask cluster. docs/cluster.md has the set-up and the trust model.

Dask only schedules tasks and carries messages. A task acts only with the coordinator's permission, so the
record stays correct whatever Dask reruns.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec

from engine.batch.cell_runner import Execute
from engine.batch.plan import Plan
from engine.errors import EngineError


@contextmanager
def connect(
    address: str, plan: Plan, progress: Callable[[str], None], stop: threading.Event | None = None
) -> Iterator[Execute]:
    """Connect to the cluster, and yield a function that runs a job on it.

    Raises before anything starts unless every worker can run the plan. Setting `stop` ends those checks.
    """
    if find_spec("distributed") is None:
        raise EngineError("--scheduler needs Dask; install clinsec-tui with its extra, clinsec-tui[cluster]")
    from engine.batch.cluster.assets import AssetSource
    from engine.batch.cluster.checks import check_cluster, open_client
    from engine.batch.cluster.dispatcher import Dispatcher

    stop = stop or threading.Event()
    asset_source = AssetSource(plan)
    with closing(open_client(address, progress)) as client:
        check_cluster(client, plan, progress, stop)
        with closing(Dispatcher(client, asset_source, progress)) as dispatcher:
            yield dispatcher.execute
