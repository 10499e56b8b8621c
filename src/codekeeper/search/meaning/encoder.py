"""This module turns texts into vectors with CTranslate2. It converts a model for that library without torch."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from ctranslate2.specs import Activation, TransformerEncoderModelSpec, TransformerEncoderSpec
from ctranslate2.specs.common_spec import EmbeddingsMerge
from numpy.typing import NDArray
from safetensors import deserialize
from tokenizers import Tokenizer, Truncation

from codekeeper.refusal import Refusal
from codekeeper.search.meaning.model import Model

# A passage seldom has more.
MAX_TOKENS = 256

_UNRELATED_QUESTIONS = (
    "how do I renew a passport",
    "when does the train leave",
    "sorting a list of numbers",
    "who won the chess tournament",
)
_UNRELATED_PASSAGES = (
    "Knead the dough for ten minutes, and let it rise in a warm place.",
    "Glaciers carve deep valleys as they move, and leave ridges of gravel behind.",
    "The tenant pays for water and heating. Repairs to the roof are the landlord's duty.",
    "A cello has four strings, which are tuned in fifths.",
)

# The kinds of model that run, by their type, activation and kind of position embedding.
_ARCHITECTURES = (("bert", "gelu", "absolute"), ("xlm-roberta", "gelu", "absolute"))

Matrix = NDArray[np.float32]


class Encoder:
    """An encoder turns texts into vectors. Two threads can use it at once, so a query never waits for a passage."""

    def __init__(self, folder: Path, model: Model) -> None:
        self._model = model
        tokenizer = Tokenizer.from_file(folder / "tokenizer.json")
        tokenizer.padding = None
        tokenizer.truncation = Truncation(model.max_tokens)
        self._tokenizer = tokenizer.compile()
        self._encoder = ctranslate2.Encoder(str(folder), compute_type="auto", inter_threads=2, intra_threads=1)

    def query(self, text: str) -> Matrix:
        """Return the vector of a question."""
        return self._vector(self._model.query_prefix + text)

    def passages(self, texts: Sequence[str]) -> Matrix:
        """Return a vector for each passage. They go one by one: on one core a batch is no faster, and needs padding."""
        return np.stack([self._vector(self._model.passage_prefix + text) for text in texts])

    def unrelated_cosine(self) -> float:
        """Measure the mean cosine between questions and passages that have nothing to do with each other."""
        questions = np.stack([self.query(text) for text in _UNRELATED_QUESTIONS])
        return float((questions @ self.passages(_UNRELATED_PASSAGES).T).mean())

    def _vector(self, text: str) -> Matrix:
        """Return the text's vector, scaled to length 1."""
        output = self._encoder.forward_batch([self._tokenizer.encode(text).ids])
        (tokens,) = np.array(output.last_hidden_state, dtype=np.float32)
        if self._model.by_first_token:
            pooled = tokens[0]
        else:
            pooled = tokens.mean(axis=0)
        vector: Matrix = pooled / np.linalg.norm(pooled)
        return vector


def convert(name: str, source: Path, target: Path) -> Model:
    """Convert the Sentence Transformers model in `source` to one for CTranslate2, with 8-bit weights, in `target`.

    It must be a BERT or XLM-RoBERTa encoder. The result has no id yet.
    """
    for needed in ("config.json", "model.safetensors", "tokenizer.json"):
        if not (source / needed).is_file():
            raise Refusal("invalid_model", f"{name} has no {needed}. Give a model for Sentence Transformers.")
    config = _json(source / "config.json")
    prompts = _json(source / "config_sentence_transformers.json").get("prompts") or {}
    query_prefix = prompts.get("query", "")
    passage_prefix = prompts.get("document") or prompts.get("passage", "")
    by_first_token = _pools_by_first_token(name, source, has_prompts=bool(query_prefix or passage_prefix))
    kind = (config.get("model_type"), config.get("hidden_act"), config.get("position_embedding_type", "absolute"))
    has_more_layers = any(module["type"].endswith("Dense") for module in _json(source / "modules.json"))
    if kind not in _ARCHITECTURES or has_more_layers:
        raise Refusal("invalid_model", f"{name} is no plain BERT or XLM-RoBERTa encoder, which are the kinds that run.")
    tensors = deserialize((source / "model.safetensors").read_bytes())  # type: ignore[no-untyped-call]
    weights = {}
    for key, tensor in tensors:
        is_float = "F" in tensor["dtype"]
        if is_float:
            weights[key.removeprefix("bert.").removeprefix("roberta.")] = _floats(tensor)
    positions = weights["embeddings.position_embeddings.weight"]
    if config["model_type"] == "xlm-roberta":
        # It counts positions from after its padding token.
        positions = positions[config["pad_token_id"] + 1 :]
    spec = _spec(config, weights, positions)
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(target))
    shutil.copyfile(source / "tokenizer.json", target / "tokenizer.json")
    return Model(name, "", min(len(positions), MAX_TOKENS), by_first_token, query_prefix, passage_prefix)


def _pools_by_first_token(name: str, source: Path, *, has_prompts: bool) -> bool:
    """Tell whether a text's vector is that of its first token or else the mean of all, and refuse any other way."""
    folders = [module["path"] for module in _json(source / "modules.json") if module["type"].endswith("Pooling")]
    pooling = _json(source / next(iter(folders), "1_Pooling") / "config.json")
    # Newer files name the modes, and older ones have a flag for each.
    modes = pooling.get("pooling_mode")
    if not modes:
        modes = [
            key.removeprefix("pooling_mode_") for key in pooling if key.startswith("pooling_mode_") and pooling[key]
        ]
    if isinstance(modes, str):
        modes = [modes]
    if modes in (["cls"], ["cls_token"]):
        return True
    # The mean over the root of the length differs from the mean only in its length, which is set to 1 anyway.
    if modes not in ([], ["mean"], ["mean_tokens"], ["mean_sqrt_len_tokens"]):
        hint = f"{name} pools by {' and '.join(modes)}. Only pooling by the first token, or by the mean, is supported."
        raise Refusal("invalid_model", hint)
    if has_prompts and pooling.get("include_prompt") is False:
        raise Refusal("invalid_model", f"{name} leaves its prompts out of the mean, which is not supported.")
    return False


def _floats(tensor: Any) -> Matrix:
    if tensor["dtype"] == "BF16":
        # numpy lacks this type, which is the upper half of a float32.
        values = (np.frombuffer(tensor["data"], "<u2").astype(np.uint32) << 16).view(np.float32)
    else:
        values = np.frombuffer(tensor["data"], {"F16": "<f2", "F32": "<f4", "F64": "<f8"}[tensor["dtype"]])
    return values.astype(np.float32, copy=False).reshape(tensor["shape"])


def _spec(config: Any, weights: dict[str, Matrix], positions: Matrix) -> Any:
    """Describe the encoder to CTranslate2, with each of the weights in its place."""

    def linear(spec: Any, *names: str) -> None:
        spec.weight = np.concatenate([weights[f"{name}.weight"] for name in names])
        spec.bias = np.concatenate([weights[f"{name}.bias"] for name in names])

    def norm(spec: Any, name: str) -> None:
        spec.gamma = weights[f"{name}.LayerNorm.weight"]
        spec.beta = weights[f"{name}.LayerNorm.bias"]

    encoder = TransformerEncoderSpec(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        pre_norm=False,
        activation=Activation.GELU,
        layernorm_embedding=True,
        num_source_embeddings=2,
        embeddings_merge=EmbeddingsMerge.ADD,
    )
    encoder.scale_embeddings = False
    for table, name in zip(encoder.embeddings, ("word", "token_type"), strict=True):
        table.weight = weights[f"embeddings.{name}_embeddings.weight"]
    encoder.position_encodings.encodings = positions
    norm(encoder.layernorm_embedding, "embeddings")
    for number, layer in enumerate(encoder.layer):
        name = f"encoder.layer.{number}"
        attention = layer.self_attention
        linear(attention.linear[0], *(f"{name}.attention.self.{part}" for part in ("query", "key", "value")))
        linear(attention.linear[1], f"{name}.attention.output.dense")
        norm(attention.layer_norm, f"{name}.attention.output")
        linear(layer.ffn.linear_0, f"{name}.intermediate.dense")
        linear(layer.ffn.linear_1, f"{name}.output.dense")
        norm(layer.ffn.layer_norm, f"{name}.output")
    spec = TransformerEncoderModelSpec(encoder)
    # It is given ids, so the tokens' own spellings are never used.
    spec.register_vocabulary([str(number) for number in range(len(encoder.embeddings[0].weight))])
    spec.config.unk_token = "0"
    spec.config.layer_norm_epsilon = config["layer_norm_eps"]
    return spec


def _json(path: Path) -> Any:
    if not path.is_file():
        return {}
    return json.loads(path.read_bytes())
