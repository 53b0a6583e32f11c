"""Finding a user's files and getting their bytes. Nothing is ever unpacked to disk."""

import bz2
import glob
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from decursus import limits
from decursus.errors import InputError, did_you_mean

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
_CHUNK = 2**22
ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")


def find_files(pattern: str | Path) -> list[Path]:
    """The file of that name or, if there is none, the files that match it as a glob."""
    path = Path(pattern).expanduser()
    with reading(path):
        if path.is_file():
            return [path]
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file, or several with a glob such as {path}/*.csv.")
        # A folder that exists is meant literally, even with brackets in its name.
        folder = next((parent for parent in path.parents if parent.is_dir()), Path())
        names = glob.glob(str(path.relative_to(folder)), root_dir=folder, recursive=True)  # noqa: PTH207
        found = sorted(file for name in names if (file := folder / name).is_file() and not _is_litter(name))
        if not found:
            hint = did_you_mean(path.name, (file.name for file in folder.iterdir()))
            raise InputError(f"There is no file {path}.{hint} Correct `path`.")
    return found


def _is_litter(name: str) -> bool:
    """What macOS and an open spreadsheet leave beside a file."""
    return name.rpartition("/")[2].startswith((".", "~$")) or "__MACOSX" in name


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or f"it is damaged, or not what its name says ({error})"
        raise InputError(f"{path} cannot be read: {cause}.") from None


def check_size(name: str, size: int) -> None:
    if size > limits.MAX_UNPACKED_BYTES:
        raise InputError(
            f"{name} holds over {limits.MAX_UNPACKED_BYTES / 2**30:g} GiB of data, the limit for a file "
            "that is read whole. Keep fewer rows or columns, or give measurements as Parquet or SQL."
        )


def check_unpacked_size(path: Path, size: int, packed: int | None = None) -> None:
    """`size` bytes came out of the whole file, or out of its first `packed` bytes."""
    check_size(path.name, size)
    if size > max(limits.SMALL_UNPACKED_BYTES, limits.MAX_PACKING_RATIO * (packed or path.stat().st_size)):
        raise InputError(
            f"{path.name} unpacks to over {limits.MAX_PACKING_RATIO} times its size, which is the limit. "
            "If it is a real export, unpack it first."
        )


def _unpack_within_limit(path: Path, opener: Callable[[IO[bytes]], Any]) -> bytes:
    """The ratio is that of the part read so far, so a large bomb is refused as soon as a small one."""
    chunks, size = [], 0
    with path.open("rb") as packed, opener(packed) as stream:
        while chunk := stream.read(_CHUNK):
            chunks.append(chunk)
            check_unpacked_size(path, size := size + len(chunk), packed.tell())
    return b"".join(chunks)


def file_bytes(path: Path) -> bytes:
    """A file's content, unpacked if its name says that it is compressed."""
    if path.name.lower().endswith(ARCHIVES):
        members = list(archive_members(path, lambda name: True))
        if len(members) != 1:
            raise InputError(f"{path.name} holds {len(members)} files. Unpack it, and name the one to read.")
        return members[0][1]
    with reading(path):
        if opener := _OPENERS.get(path.suffix.lower()):
            return _unpack_within_limit(path, opener)
        if path.suffix.lower() == ".zst":
            import pyarrow

            return _unpack_within_limit(path, lambda file: pyarrow.input_stream(file, compression="zstd"))
        check_unpacked_size(path, path.stat().st_size)
        return path.read_bytes()


def archive_members(path: Path, wanted: Callable[[str], object]) -> Iterator[tuple[str, bytes]]:
    """The name and content of each wanted plain file in a zip or tar archive."""
    with reading(path):
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                check_unpacked_size(path, sum(entry.file_size for entry in archive.infolist()))
                for entry in archive.infolist():
                    if not entry.is_dir() and not _is_litter(entry.filename) and wanted(entry.filename):
                        yield entry.filename, archive.read(entry)
            return
        yield from _tar_members(path, wanted)


def _tar_members(path: Path, wanted: Callable[[str], object]) -> Iterator[tuple[str, bytes]]:
    size, packed = 0, path.stat().st_size
    with tarfile.open(path) as tar:
        # A decompressor is slow at the many small reads and seeks of small files.
        tar.fileobj = stream = io.BufferedReader(tar.fileobj, _CHUNK)  # type: ignore[type-var]
        for member in tar:
            check_unpacked_size(path, size := size + tarfile.BLOCKSIZE + member.size, packed)
            if member.isfile() and not _is_litter(member.name) and wanted(member.name):
                yield member.name, tar.extractfile(member).read()  # type: ignore[union-attr]
        # tarfile stops short of the checksum, and takes a damaged header for the archive's end.
        while rest := stream.read(_CHUNK):
            check_unpacked_size(path, size := size + len(rest), packed)
