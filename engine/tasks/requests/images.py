"""Load a request's image, which is a small picture beside the request file."""

import hashlib
import os
import re
from pathlib import Path

from engine.errors import EngineError, SpecError
from engine.spec import RequestImage

MAX_BYTES = 5_000_000
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


def find_image(folder: Path, name: str) -> RequestImage:
    """Find and check a request's image. It must be inside `folder`, because a request file is untrusted."""
    try:
        path = Path(os.path.realpath(folder / name.replace("\\", "/")))
        if not path.is_relative_to(folder.resolve()):
            raise SpecError(f"the image {name} lies outside the request file's folder; copy it there")
        if not path.is_file():
            raise SpecError(f"there is no image {name}; give its path from the request file's folder")
        data = _read(path)
    except (OSError, ValueError) as error:
        raise SpecError(f"cannot read the image {name}: {getattr(error, 'strerror', error)}") from None
    if len(data) > MAX_BYTES:
        raise SpecError(f"the image {name} is over {MAX_BYTES // 10**6} MB; save it smaller")
    for media_type, signature in _SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            return RequestImage(str(path), media_type, hashlib.sha256(data).hexdigest())
    raise SpecError(f"the image {name} is not a PNG, JPEG, GIF or WebP; save it as one")


def image_bytes(image: RequestImage) -> bytes:
    """Read a request's image, and raise if it has changed since the requests were loaded."""
    try:
        data = _read(Path(image.path))
    except OSError as error:
        raise EngineError(f"cannot read the image {image.path}: {error.strerror}") from None
    if hashlib.sha256(data).hexdigest() != image.digest:
        raise EngineError(f"the image {image.path} has changed since the requests were read; start again")
    return data


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)
