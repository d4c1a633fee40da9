"""Transfer the files that a run needs from the coordinator to a worker."""

import hashlib
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from msgspec import structs

from engine.batch.plan import Plan
from engine.errors import EngineError, SpecError
from engine.spec import RequestImage, RunSpec
from engine.tasks import task_class
from engine.tasks.requests.images import image_bytes
from sps_reference.variants import Prepared

_CHUNK_BYTES = 2**21  # so that a large table on a slow link is not taken for silence
_KEEP_S = 300.0
_SCRIPT = "script:"


@dataclass(frozen=True)
class Parcel:
    """Identifies a file by its content."""

    digest: str
    size: int


@dataclass(frozen=True)
class Assignment:
    """Describes one run to a worker.

    It names files by their content, and the worker asks for those that it lacks.
    """

    spec: RunSpec
    prepared: Prepared | None  # for the audit
    assets: dict[str, Parcel]
    script: Parcel | None
    image: Parcel | None = None  # the image of a request

    @property
    def private(self) -> bool:
        return self.prepared is not None and self.prepared.private

    def unpack(self, folder: Path, read: Callable[[Parcel], bytes]) -> tuple[RunSpec, Prepared | None]:
        """Write the files into `folder`, and return the spec and the assets with their new paths."""

        def write(kind: str, name: str, parcel: Parcel) -> Path:
            path = folder / kind / Path(name).name
            path.parent.mkdir(mode=0o700, exist_ok=True)
            path.touch(mode=0o600)
            path.write_bytes(read(parcel))
            return path

        spec = self.spec
        if self.script is not None:
            script = write("script", spec.model.removeprefix(_SCRIPT), self.script)
            spec = structs.replace(spec, model=f"{_SCRIPT}{script}")
        if self.image and spec.request and spec.request.image:
            image = structs.replace(spec.request.image, path=str(write("request", "image", self.image)))
            spec = structs.replace(spec, request=structs.replace(spec.request, image=image))
        files = {name: write("assets", name, parcel) for name, parcel in self.assets.items()}
        return spec, self.prepared and replace(self.prepared, files=files)


class Cargo:
    """Holds the files on the coordinator. Each is read once, so that all runs get the same content."""

    def __init__(self, plan: Plan) -> None:
        self._contents: dict[str, bytes] = {}
        self._variants: dict[str, tuple[Prepared | None, dict[str, Parcel]]] = {}
        self._scripts: dict[str, Parcel] = {}
        self._images: dict[RequestImage, Parcel] = {}
        for cell in plan.cells:
            spec = cell.spec
            if _holds_a_key(spec.base_url or ""):
                raise SpecError(f"the base_url of {cell.row} holds a key; set that on the workers instead")
            if (image := _image_of(spec)) and image not in self._images:
                self._images[image] = self._keep(image_bytes(image))
            if spec.variant not in self._variants:
                prepared = task_class(spec.task).prepare_assets(spec)
                assets = {name: self._load(path) for name, path in prepared.files.items()} if prepared else {}
                self._variants[spec.variant] = prepared and replace(prepared, files={}), assets
            if spec.model.startswith(_SCRIPT) and spec.model not in self._scripts:
                self._scripts[spec.model] = self._load(Path(spec.model.removeprefix(_SCRIPT)))

    def _load(self, path: Path) -> Parcel:
        return self._keep(path.read_bytes())

    def _keep(self, content: bytes) -> Parcel:
        digest = hashlib.sha256(content).hexdigest()
        self._contents[digest] = content
        return Parcel(digest, len(content))

    def assign(self, spec: RunSpec) -> Assignment:
        script, image = self._scripts.get(spec.model), _image_of(spec)
        return Assignment(spec, *self._variants[spec.variant], script, self._images[image] if image else None)

    def chunk(self, digest: str, start: int) -> bytes:
        """Return a piece of a file, or nothing if the digest is unknown."""
        return self._contents.get(digest, b"")[start : start + _CHUNK_BYTES]


def _image_of(spec: RunSpec) -> RequestImage | None:
    return spec.request.image if spec.request else None


def _holds_a_key(url: str) -> bool:
    """Return whether a URL seems to contain a credential."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return "@" in url
    names = (name for name, _ in parse_qsl(parts.query))
    return "@" in parts.netloc or any(re.search("key|token|secret|sig|pass|auth", n, re.I) for n in names)


@dataclass
class Store:
    """Holds one batch's files in a worker's memory."""

    runs: int = 0
    expiry: threading.Timer | None = None
    _contents: dict[str, bytes] = field(default_factory=dict)
    _fetching: threading.Lock = field(default_factory=threading.Lock)

    def read(self, parcel: Parcel, fetch: Callable[[str, int], bytes]) -> bytes:
        """Return a file's content, fetching it chunk by chunk on first use."""
        with self._fetching:
            if parcel.digest not in self._contents:
                content = bytearray()
                while len(content) < parcel.size and (chunk := fetch(parcel.digest, len(content))):
                    content += chunk
                if hashlib.sha256(content).hexdigest() != parcel.digest:
                    raise EngineError("a file did not reach the worker intact")
                self._contents[parcel.digest] = bytes(content)
            return self._contents[parcel.digest]


_stores: dict[str, Store] = {}
_stores_lock = threading.Lock()


@contextmanager
def store_of(batch: str) -> Iterator[Store]:
    """Yield the batch's file store.

    It expires when idle, because a killed coordinator cannot say that it is done.
    """
    with _stores_lock:
        store = _stores.setdefault(batch, Store())
        store.runs += 1
        if store.expiry is not None:
            store.expiry.cancel()
    try:
        yield store
    finally:
        with _stores_lock:
            store.runs -= 1
            if not store.runs:
                store.expiry = threading.Timer(_KEEP_S, _stores.pop, [batch, None])
                store.expiry.daemon = True
                store.expiry.start()
