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
_IDLE_TIMEOUT_S = 300.0
_SCRIPT = "script:"


@dataclass(frozen=True)
class FileRef:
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
    assets: dict[str, FileRef]
    script: FileRef | None
    image: FileRef | None = None  # the image of a request

    @property
    def private(self) -> bool:
        return self.prepared is not None and self.prepared.private

    def unpack(self, folder: Path, read: Callable[[FileRef], bytes]) -> tuple[RunSpec, Prepared | None]:
        """Write the files into `folder`, and return the spec and the assets with their new paths."""

        def write(kind: str, name: str, ref: FileRef) -> Path:
            path = folder / kind / Path(name).name
            path.parent.mkdir(mode=0o700, exist_ok=True)
            path.touch(mode=0o600)
            path.write_bytes(read(ref))
            return path

        spec = self.spec
        if self.script is not None:
            script = write("script", spec.model.removeprefix(_SCRIPT), self.script)
            spec = structs.replace(spec, model=f"{_SCRIPT}{script}")
        if self.image and spec.request and spec.request.image:
            image = structs.replace(spec.request.image, path=str(write("request", "image", self.image)))
            spec = structs.replace(spec, request=structs.replace(spec.request, image=image))
        files = {name: write("assets", name, ref) for name, ref in self.assets.items()}
        return spec, self.prepared and replace(self.prepared, files=files)


class AssetSource:
    """Holds the files on the coordinator. Each is read once, so that all runs get the same content."""

    def __init__(self, plan: Plan) -> None:
        self._contents: dict[str, bytes] = {}
        self._variants: dict[str, tuple[Prepared | None, dict[str, FileRef]]] = {}
        self._scripts: dict[str, FileRef] = {}
        self._images: dict[RequestImage, FileRef] = {}
        for cell in plan.cells:
            spec = cell.spec
            if _has_credential(spec.base_url or ""):
                raise SpecError(f"the base_url of {cell.row} holds a key; set that on the workers instead")
            if (image := _image_of(spec)) and image not in self._images:
                self._images[image] = self._add(image_bytes(image))
            if spec.variant not in self._variants:
                prepared = task_class(spec.task).prepare_assets(spec)
                assets = {name: self._load(path) for name, path in prepared.files.items()} if prepared else {}
                self._variants[spec.variant] = prepared and replace(prepared, files={}), assets
            if spec.model.startswith(_SCRIPT) and spec.model not in self._scripts:
                self._scripts[spec.model] = self._load(Path(spec.model.removeprefix(_SCRIPT)))

    def _load(self, path: Path) -> FileRef:
        return self._add(path.read_bytes())

    def _add(self, content: bytes) -> FileRef:
        digest = hashlib.sha256(content).hexdigest()
        self._contents[digest] = content
        return FileRef(digest, len(content))

    def assign(self, spec: RunSpec) -> Assignment:
        script, image = self._scripts.get(spec.model), _image_of(spec)
        return Assignment(spec, *self._variants[spec.variant], script, self._images[image] if image else None)

    def chunk(self, digest: str, start: int) -> bytes:
        """Return a piece of a file, or nothing if the digest is unknown."""
        return self._contents.get(digest, b"")[start : start + _CHUNK_BYTES]


def _image_of(spec: RunSpec) -> RequestImage | None:
    return spec.request.image if spec.request else None


def _has_credential(url: str) -> bool:
    """Return whether a URL seems to contain a credential."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return "@" in url
    names = (name for name, _ in parse_qsl(parts.query))
    return "@" in parts.netloc or any(re.search("key|token|secret|sig|pass|auth", n, re.I) for n in names)


@dataclass
class AssetCache:
    """Holds one batch's files in a worker's memory."""

    runs: int = 0
    expiry: threading.Timer | None = None
    _contents: dict[str, bytes] = field(default_factory=dict)
    _fetching: threading.Lock = field(default_factory=threading.Lock)

    def read(self, ref: FileRef, fetch: Callable[[str, int], bytes]) -> bytes:
        """Return a file's content, fetching it chunk by chunk on first use."""
        with self._fetching:
            if ref.digest not in self._contents:
                content = bytearray()
                while len(content) < ref.size and (chunk := fetch(ref.digest, len(content))):
                    content += chunk
                if hashlib.sha256(content).hexdigest() != ref.digest:
                    raise EngineError("a file did not reach the worker intact")
                self._contents[ref.digest] = bytes(content)
            return self._contents[ref.digest]


_caches: dict[str, AssetCache] = {}
_caches_lock = threading.Lock()


@contextmanager
def asset_cache(batch: str) -> Iterator[AssetCache]:
    """Yield the batch's file store.

    It expires when idle, because a killed coordinator cannot say that it is done.
    """
    with _caches_lock:
        cache = _caches.setdefault(batch, AssetCache())
        cache.runs += 1
        if cache.expiry is not None:
            cache.expiry.cancel()
    try:
        yield cache
    finally:
        with _caches_lock:
            cache.runs -= 1
            if not cache.runs:
                cache.expiry = threading.Timer(_IDLE_TIMEOUT_S, _caches.pop, [batch, None])
                cache.expiry.daemon = True
                cache.expiry.start()
