"""Defines the image: the user `agent`, and the host's library versions, so that the host's pickles load."""

import hashlib
import io
import json
import sysconfig
import tarfile
import threading
from typing import IO

from engine.errors import StoppedError
from engine.sandboxes import environment as inside
from engine.sandboxes import libraries

REPOSITORY = "clinsec-tui-sandbox"
# Such as cpython-311-x86_64-linux-gnu. Where the base's is the host's, the host's libraries run in it.
ABI_COMMAND = """python3 -c 'import sysconfig; print(sysconfig.get_config_var("SOABI"))'"""

_FOLDER = "/opt/libraries"
_SET_UP = (
    f"sed -i -e '/^{inside.USER}:/d' -e '/^[^:]*:[^:]*:{inside.USER_ID}:/d' /etc/passwd /etc/group",
    f"echo '{inside.PASSWD_LINE}' >> /etc/passwd",
    f"echo '{inside.GROUP_LINE}' >> /etc/group",
    """packages="$(python3 -c 'import site; print(site.getsitepackages()[0])')" """,
    'mkdir -p "$packages" /usr/local/bin',
    # In front, in case the base has other versions.
    f"""echo 'import sys; sys.path.insert(0, "{_FOLDER}")' > "$packages/clinsec.pth" """,
    '{ command -v python >/dev/null || ln -s "$(command -v python3)" /usr/local/bin/python; }',
)
# Importing them proves that they work, and compiles what the host has not.
IMPORTED = (*libraries.PROVIDED, "sklearn.calibration", "sklearn.ensemble")


def host_abi() -> str:
    return str(sysconfig.get_config_var("SOABI"))


def tag(base_id: str) -> str:
    ingredients = [dockerfile(base_id, copy=True), dockerfile(base_id, copy=False), host_abi()]
    return f"{REPOSITORY}:{hashlib.sha256(json.dumps(ingredients).encode()).hexdigest()[:16]}"


def dockerfile(base_id: str, *, copy: bool) -> str:
    """Return the Dockerfile. The libraries are copied from the host, or else downloaded by pip."""
    pins = " ".join(libraries.pins())
    pip = f"python3 -m pip install --no-cache-dir --only-binary :all: --target {_FOLDER} {pins}"
    install = f"COPY libraries {_FOLDER}" if copy else f"RUN {pip}"
    set_up = " && ".join([*_SET_UP, f"python3 -c 'import {', '.join(IMPORTED)}'"])
    return f"FROM {base_id}\nUSER root\n{install}\nRUN {set_up}\n"


def write_context(file: IO[bytes], base_id: str, stop: threading.Event, *, copy: bool) -> None:
    def readable(member: tarfile.TarInfo) -> tarfile.TarInfo:
        if stop.is_set():
            raise StoppedError
        # Whatever the user's umask was. Whole seconds are what bytecode records of its source.
        member.mode = 0o755 if member.mode & 0o100 else 0o644
        member.mtime = int(member.mtime)
        return member

    # Installers may link files to their own cache.
    with tarfile.open(fileobj=file, mode="w", dereference=True, format=tarfile.GNU_FORMAT) as archive:
        text = dockerfile(base_id, copy=copy).encode()
        member = tarfile.TarInfo("Dockerfile")
        member.size = len(text)
        archive.addfile(member, io.BytesIO(text))
        if copy:
            for name, source in libraries.entries().items():
                archive.add(source, f"libraries/{name}", filter=readable)
    file.seek(0)
