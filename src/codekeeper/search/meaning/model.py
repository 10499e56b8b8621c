"""This module finds the search model that a data folder has, and removes it."""

import json
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

DEFAULT_MODEL = "ibm-granite/granite-embedding-107m-multilingual"
# It was the default once. It stays where it is installed, and `doctor` mentions the new one.
FORMER_DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_LIBRARIES = ("ctranslate2", "huggingface_hub", "numpy", "safetensors", "tokenizers")


@dataclass(frozen=True)
class Model:
    """This describes an installed model: what it takes to run it, besides its weights."""

    name: str
    # Names its folder and its vectors. The same weights get the same, so installing them again keeps the vectors.
    id: str
    max_tokens: int
    # Whether a text's vector is that of its first token, not the mean of all.
    by_first_token: bool
    query_prefix: str
    passage_prefix: str
    # The cosine of texts that have nothing to do with each other. It is about 0 for some models, and 0.5 for others.
    unrelated_cosine: float = field(default=0.0, repr=False)

    def nearness(self, cosine: float) -> float:
        """Put a cosine on a scale that is alike for every model: 0 for unrelated texts, and 1 for the same text."""
        return (cosine - self.unrelated_cosine) / (1 - self.unrelated_cosine)


class ModelFolder:
    """This is the part of a data folder that holds the model, and a record that says which one it is."""

    def __init__(self, home: Path) -> None:
        self.path = home / "model"
        self.record = self.path / "installed.json"

    def installed(self) -> Model | None:
        """Return the installed model, or None if there is no readable record of one."""
        with suppress(OSError, ValueError, TypeError):
            return Model(**json.loads(self.record.read_bytes()))
        return None

    def remove(self) -> Model | None:
        """Delete the installed model, if any, and return its description. Its worker ends within a second."""
        model = self.installed()
        self.record.unlink(missing_ok=True)
        self.remove_folders(but=set())
        return model

    def remove_folders(self, *, but: set[str]) -> None:
        """Delete the folders of all models, except those of these names."""
        for path in self.path.glob("*"):
            if path.is_dir() and path.name not in but:
                shutil.rmtree(path, ignore_errors=True)


def has_libraries() -> bool:
    """Tell whether the libraries that run a model are installed, without loading them."""
    return all(map(find_spec, _LIBRARIES))
