"""This module downloads a search model, and puts it in a data folder."""

import hashlib
import json
import shutil
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock

from codekeeper.refusal import Refusal
from codekeeper.search.meaning.model import Model, ModelFolder, has_libraries

# Data only: no code and no pickle is fetched.
_FILES = [
    "config.json",
    "config_sentence_transformers.json",
    "modules.json",
    "*Pooling/config.json",
    "tokenizer.json",
    "model.safetensors",
]


def install(models: ModelFolder, name: str) -> Model:
    """Install a model from a folder or from Hugging Face. Until the new one has answered, the old one stays."""
    if not has_libraries():
        raise Refusal("missing_extra", "A model needs the extra `meaning`. Install codekeeper-mcp[meaning].")
    from codekeeper.search.meaning.encoder import Encoder, convert

    models.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(models.path / "install.lock"), tempfile.TemporaryDirectory(dir=models.path) as scratch:
        source = Path(name)
        if not source.is_dir():
            # Not into Hugging Face's cache, where a second copy would stay.
            source = _download(name, Path(scratch, "download"))
        new = Path(scratch, "new")
        new.mkdir()
        try:
            model = convert(name, source, new)
            model = replace(model, unrelated_cosine=Encoder(new, model).unrelated_cosine())
        except Refusal:
            raise
        except Exception as error:  # noqa: BLE001  The libraries raise every kind for a file that they cannot read.
            raise Refusal("invalid_model", f"Cannot use {name}: {_reason(error)}") from None
        model = replace(model, id=_fingerprint(new, model))
        shutil.rmtree(models.path / model.id, ignore_errors=True)
        new.rename(models.path / model.id)
        record = Path(scratch, "record")
        record.write_text(json.dumps(asdict(model)))
        record.replace(models.record)
        models.remove_folders(but={model.id, Path(scratch).name})
    return model


def _download(name: str, folder: Path) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=_FILES, local_dir=folder))
    except Exception as error:  # noqa: BLE001  They come from the hub's client, its HTTP library and the disk.
        hint = f"{name} is no folder, and could not be downloaded: {_reason(error)}"
        raise Refusal("download_failed", hint) from None


def _fingerprint(folder: Path, model: Model) -> str:
    """Return an id that depends on all that decides a model's vectors, and not on its name."""
    with (folder / "model.bin").open("rb") as weights:
        digest = hashlib.file_digest(weights, "sha256")
    digest.update((folder / "tokenizer.json").read_bytes() + repr(replace(model, name="")).encode())
    return digest.hexdigest()[:16]


def _reason(error: Exception) -> str:
    return " ".join(str(error).split())[:300] or type(error).__name__
