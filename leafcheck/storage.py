"""Versioned archives and atomic writes: how models, profiles and runs reach the disk."""

import io
import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from leafcheck.arrays import Array
from leafcheck.errors import LeafcheckError

_MANIFEST = "manifest.json"
_LARGEST_MEMBER = 1 << 30  # far above any network or leaf that leafcheck stores


def write_atomically(path: Path, data: bytes) -> None:
    """Replace `path` in one step, so that a crash leaves the old file or the new one."""
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        path.write_bytes(data)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def pack_arrays(arrays: Mapping[str, Array]) -> bytes:
    buffer = io.BytesIO()
    named: dict[str, Any] = dict(arrays)
    np.savez(buffer, **named)
    return buffer.getvalue()


def unpack_arrays(data: bytes) -> dict[str, Array]:
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        return dict(arrays)


class Format:
    """One kind of file: a zip of a JSON manifest and named members, with no pickled code."""

    def __init__(self, kind: str, version: int, error: type[LeafcheckError]) -> None:
        self.kind, self.version, self.error = kind, version, error

    def write(self, path: Path, manifest: Mapping[str, Any], members: Mapping[str, bytes]) -> None:
        header = {"format": f"leafcheck {self.kind}", "version": self.version, **manifest}
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, data in {_MANIFEST: json.dumps(header, indent=1).encode(), **members}.items():
                archive.writestr(zipfile.ZipInfo(name), data)
        write_atomically(path, buffer.getvalue())

    @contextmanager
    def open(self, path: Path) -> Iterator[tuple[dict[str, Any], zipfile.ZipFile]]:
        """The manifest and the archive. Whatever goes wrong in reading them names the file."""
        try:
            with zipfile.ZipFile(path) as archive:
                if any(member.file_size > _LARGEST_MEMBER for member in archive.infolist()):
                    raise self.error(f"{path} is far too large to be a leafcheck {self.kind}")
                manifest = json.loads(archive.read(_MANIFEST))
                if manifest["format"] != f"leafcheck {self.kind}":
                    raise self.error(f"{path} is a {manifest['format']}, not a {self.kind}")
                if manifest["version"] > self.version:
                    raise self.error(f"{path} is from a newer leafcheck; upgrade to open it")
                yield manifest, archive
        except FileNotFoundError:
            raise self.error(f"no {self.kind} at {path}") from None
        except (IsADirectoryError, PermissionError) as error:
            raise self.error(f"cannot read the {self.kind} {path}: {error.strerror}") from error
        except _DAMAGE as error:
            raise self.error(f"{path} is damaged or is not a leafcheck {self.kind}") from error


_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    OSError,
    EOFError,
    KeyError,
    ValueError,
    TypeError,
    RuntimeError,
)
