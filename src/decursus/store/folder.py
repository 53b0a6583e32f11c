"""Outputs that appear whole or not at all.

Work on `OUT` happens in `OUT.partial/`: `draft/` is the new folder, `jobs/` holds finished jobs, and
`old/` is the folder being replaced, for the instant between two renames.
"""

import errno
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from decursus.errors import InputError
from decursus.notices import notice

Destination = str | os.PathLike[str]
# Lists what decursus wrote in a folder, so that `--force` deletes nothing else.
CONTENTS = ".decursus"
_WORKING_PARTS = {"draft", "jobs", "old", "key", "lock"}
_WRITE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO)


@dataclass(frozen=True)
class Folder:
    partial: Path

    @property
    def draft(self) -> Path:
        return self.partial / "draft"

    def jobs(self, key: str) -> Path:
        """Where finished jobs are kept. Those of an interrupted attempt remain if its key was the same."""
        jobs, key_file = self.partial / "jobs", self.partial / "key"
        if not key_file.exists() or key_file.read_bytes() != key.encode():
            _remove(jobs)
            key_file.write_bytes(key.encode())
        elif finished := _finished_jobs(self.partial):
            notice(f"Going on from an interrupted attempt, with {finished} of its jobs already finished.")
        return jobs


@contextmanager
def whole_folder(out: Destination | None, force: bool = False) -> Iterator[Folder]:
    """What is written in the folder's `draft` becomes `out` on a clean exit. With no `out`, it is dropped."""
    if out is None:
        with tempfile.TemporaryDirectory(prefix="decursus-") as temporary:
            folder = Folder(Path(temporary))
            folder.draft.mkdir()
            yield folder
        return
    target = Path(out).resolve()
    if Path.cwd().is_relative_to(target):
        raise InputError(f"{out} holds the working folder. Give the name of a new folder.")
    if os.path.ismount(target):
        raise InputError(f"{out} is a mount point, which cannot be replaced. Name a folder inside it.")
    folder = Folder(target.with_name(f"{target.name}.partial"))
    with _writing(target), _working_in(folder.partial):
        old = folder.partial / "old"
        if old.exists() and not target.exists():
            old.rename(target)
        check_replaceable(target, force)
        _remove(old)
        _remove(folder.draft)
        folder.draft.mkdir()
        try:
            yield folder
            _publish(folder.draft, target, old, force)
            _remove(folder.partial / "jobs")
        finally:
            _remove(folder.draft)


@contextmanager
def whole_file(out: Destination, force: bool = False) -> Iterator[Path]:
    """A path with the same suffix to write to, which becomes `out` on a clean exit."""
    target = Path(out).resolve()
    with _writing(target):
        if target.exists() and not target.is_file():
            raise InputError(f"{out} is not a file. Give the name of a file to write.")
        if target.exists() and not force:
            raise InputError(f"{out} already exists. Choose another name, or replace it with --force.")
        draft = target.with_name(f".{secrets.token_hex(6)}.partial{Path(out).suffix}")
        draft.touch(exist_ok=False)
        try:
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
            _flush(draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def check_replaceable(target: Path, force: bool) -> None:
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    if not (target / CONTENTS).is_file():
        raise InputError(
            f"{target} exists and was not written by decursus, so even --force will not replace it. "
            "Choose another name."
        )
    if not force:
        raise InputError(f"{target} already exists. Choose another name, or replace it with --force.")


def _publish(draft: Path, target: Path, old: Path, force: bool) -> None:
    (draft / CONTENTS).write_text("\n".join(sorted(path.name for path in draft.iterdir())), encoding="utf-8")
    for path in draft.rglob("*"):
        if path.is_file():
            _flush(path)
    check_replaceable(target, force)
    if target.exists():
        _carry_over_additions(target, draft)
        shutil.copymode(target, draft)
        target.rename(old)
    try:
        draft.rename(target)
    except BaseException:
        if old.exists() and not target.exists():
            old.rename(target)
        raise
    _remove(old)


def _carry_over_additions(target: Path, draft: Path) -> None:
    """Files that the user put in an earlier output, such as notes or charts, outlive its replacement."""
    listing = target / CONTENTS
    ours = listing.read_text(encoding="utf-8").split("\n") if listing.exists() else []
    for path in target.iterdir():
        if path.name in ours or (draft / path.name).exists():
            continue
        if path.is_dir() and not path.is_symlink():
            shutil.copytree(path, draft / path.name, symlinks=True)
        else:
            shutil.copy2(path, draft / path.name, follow_symlinks=False)


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    """Makes the folders above `target`, takes them away again on failure, and words the system's refusals."""
    missing = []
    try:
        missing = [parent for parent in target.parents if not parent.exists()]
        target.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        if not _is_fault_of(target, error):
            raise
        raise InputError(f"Cannot write {target}: {error.strerror or error}.") from error
    finally:
        for parent in missing:
            with suppress(OSError):
                parent.rmdir()


def _is_fault_of(target: Path, error: OSError) -> bool:
    """The whole of a job runs while its output is open, and it may fail for want of a library, say."""
    if isinstance(error, shutil.Error):
        return True
    if not isinstance(error.filename, str | os.PathLike):
        return error.errno in _WRITE_FAULTS
    path = Path(error.filename).absolute()
    is_draft = any(part.parent == target.parent and ".partial" in part.name for part in (path, *path.parents))
    return is_draft or path.is_relative_to(target) or target.is_relative_to(path)


@contextmanager
def _working_in(partial: Path) -> Iterator[None]:
    """Holds `partial` for this process, and leaves it only if it has something to go on from."""
    if partial.exists() and not {path.name for path in partial.iterdir()} <= _WORKING_PARTS:
        raise InputError(f"{partial} is in the way and was not written by decursus. Choose another name.")
    partial.mkdir(exist_ok=True)
    try:
        held = FileLock(partial / "lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another decursus is writing {partial.with_suffix('')}. Wait for it.") from None
    try:
        with held:
            yield
    finally:
        if not _finished_jobs(partial) and not (partial / "old").exists():
            _remove(partial)


def _finished_jobs(partial: Path) -> int:
    return len(list((partial / "jobs").rglob("*.safetensors")))


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def _flush(path: Path) -> None:
    """Without this, a power cut after the rename could leave a whole-looking folder of empty files."""
    with path.open("rb+" if os.name == "nt" else "rb") as file:
        os.fsync(file.fileno())
