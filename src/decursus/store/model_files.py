"""A run's `model/` folder: JSON and safetensors only, so that loading it runs no code."""

import hashlib
import json
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from decursus import __version__
from decursus.arrays import State
from decursus.errors import InputError
from decursus.store.study_text import study_text
from decursus.study.load import checked
from decursus.study.schema import Study

FORMAT = 2
MANIFEST, PLAIN, ARRAYS = "manifest.json", "model.json", "arrays.safetensors"
# What a state with a part missing raises. A library that fails to load raises none of these.
MISSING_PART = (KeyError, TypeError, IndexError)


def save_model(folder: Path, study: Study, state: State) -> None:
    """The model has its own copy of the study, so that editing `study.toml` cannot change a prediction."""
    plain, arrays = state
    contents = {
        PLAIN: json.dumps({"study": study_text(study), "state": plain}).encode(),
        ARRAYS: save({name: np.asarray(array, order="C") for name, array in arrays.items()}),
    }
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    manifest = {"format": FORMAT, "decursus": __version__, "sha256": digests}
    contents[MANIFEST] = json.dumps(manifest, indent=2).encode()
    folder.mkdir()
    for name, content in contents.items():
        (folder / name).write_bytes(content)


def load_model(run: Path) -> tuple[Study, State]:
    saved_format, keys, state = _read(run)
    if saved_format == 1:
        from decursus.store.format_1 import upgraded_model

        try:
            state = upgraded_model(keys, state, run)
        except MISSING_PART as error:
            raise damaged(run, "its model lacks a part") from error
    return checked(keys, f"The study saved in {run}"), state


def _read(run: Path) -> tuple[int, dict[str, Any], State]:
    """The format's number, the study's keys and the model's state."""
    folder = run / "model"
    if not folder.is_dir():
        raise _no_model(run)
    name = MANIFEST
    try:
        manifest = json.loads((folder / name).read_bytes())
        if manifest["format"] > FORMAT:
            raise InputError(
                f"{run} was saved by decursus {manifest.get('decursus')} in format {manifest['format']}, and "
                f"this is {__version__}, which reads up to format {FORMAT}. Upgrade to a newer decursus."
            )
        contents = {}
        for name in (PLAIN, ARRAYS):
            contents[name] = (folder / name).read_bytes()
            if hashlib.sha256(contents[name]).hexdigest() != manifest["sha256"][name]:
                raise damaged(run, f"model/{name} is not as it was saved")
        saved = json.loads(contents[PLAIN])
        arrays = {key: array.copy() for key, array in load(contents[ARRAYS]).items()}
        return manifest["format"], tomllib.loads(saved["study"]), (saved["state"], arrays)
    except InputError:
        raise
    except OSError as error:
        raise damaged(run, f"model/{name}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, RecursionError, SafetensorError):
        raise damaged(run, f"model/{name} cannot be read") from None


def damaged(run: Path | None, cause: str) -> InputError:
    return InputError(f"The run in {run} is damaged ({cause}). Copy it again, or fit it again.")


def _no_model(run: Path) -> InputError:
    if run.name and run.with_name(f"{run.name}.partial").exists():
        return InputError(
            f"The fit into {run} has not finished. If it was stopped, give the same command again."
        )
    if not run.exists():
        return InputError(f"There is no run at {run}. Give the folder that `decursus fit --out` wrote.")
    return InputError(
        f"{run} is not a run: it has no model folder. Give the folder that `decursus fit` wrote."
    )
