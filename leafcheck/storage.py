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
_LARGEST_MEMBER = 200_000_000  # bytes; three times the largest network that leafcheck trains
_LARGEST_JSON = 8_000_000  # the names of 50,000 leaves; parsing can take 30 times as much
# leafcheck does not compress. Zipped again, its weights and JPEGs shrink by well under this.
_MOST_INFLATION, _INFLATION_ALLOWANCE = 4, 8_000_000


class _TooLargeError(ValueError):
    pass


class _Archive(zipfile.ZipFile):
    """A zip that cannot unpack to much more than its own size."""

    def __init__(self, file: Path | io.BytesIO, size: int) -> None:
        super().__init__(file)
        members = self.infolist()
        if sum(one.file_size for one in members) > _MOST_INFLATION * size + _INFLATION_ALLOWANCE:
            raise _TooLargeError
        for member in members:
            is_json = member.filename.endswith(".json")
            if member.file_size > (_LARGEST_JSON if is_json else _LARGEST_MEMBER):
                raise _TooLargeError
            # zipfile inflates bzip2 and LZMA without any bound.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile(f"{member.filename} is compressed in an unusual way")

    def read(self, name: str | zipfile.ZipInfo, pwd: bytes | None = None) -> bytes:
        """zipfile's own inflates up to 2 GB before it looks at the size that the member claims."""
        member = self.getinfo(name) if isinstance(name, str) else name
        with self.open(member, pwd=pwd) as file:
            return file.read(member.file_size)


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


def unpack_arrays(data: bytes, endings: tuple[str, ...] = ("",)) -> dict[str, Array]:
    """Those whose names have one of the `endings`."""
    with _Archive(io.BytesIO(data), len(data)) as archive:
        return {
            name: np.lib.format.read_array(io.BytesIO(archive.read(member)))
            for member in archive.namelist()
            if (name := member.removesuffix(".npy")).endswith(endings)
        }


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
            with _Archive(path, path.stat().st_size) as archive:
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
        except (_TooLargeError, MemoryError) as error:
            raise self.error(
                f"{path} unpacks to far too much to be a leafcheck {self.kind}"
            ) from error
        except DAMAGE as error:
            raise self.error(f"{path} is damaged or is not a leafcheck {self.kind}") from error


DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    OSError,
    EOFError,
    KeyError,
    ValueError,
    TypeError,
    RuntimeError,
)
