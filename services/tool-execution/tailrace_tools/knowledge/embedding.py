"""Text as vectors, from an endpoint or from a model in this process."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tailrace.chat import ModelError
from tailrace.usage import Usage
from tailrace_models import Models, NotConfigured
from tailrace_models.specialists import embed
from tailrace_rpc.refusals import Refusal, invalid
from tailrace_settings import Settings

if TYPE_CHECKING:
    from fastembed import TextEmbedding

# A base's `provider` and `model`, and the `dimensions` that they gave when it was made.
Embedding = dict[str, Any]

_LOCAL = "local"
_USUAL = "openai/text-embedding-3-small"
_SMALL = "Xenova/all-MiniLM-L6-v2"


class Embedder:
    """Its methods raise Refusal."""

    def __init__(self, settings: Settings, models: Models) -> None:
        self.has_default = settings.knowledge.embedding_model is not None
        self.batch_size = settings.knowledge.embedding_batch
        self._default = settings.knowledge.embedding_model or _USUAL
        self._models = models
        self._local = _LocalModels(settings.knowledge.models_dir)

    async def choose(self, provider: str, model: str) -> Embedding:
        """The model that is named, or else the default, once it has shown that it works."""
        if not (provider and model):
            provider, _, model = (model or self._default).partition("/")
        try:
            (vector,), _ = await self.vectors({"provider": provider, "model": model}, ["test"])
        except Refusal as refusal:
            fix = "To use another, set knowledge.embedding_model. The technique 'economy' needs none."
            raise invalid(f"{refusal.message} {fix}", "provider_not_initialize") from None
        return {"provider": provider, "model": model, "dimensions": len(vector) // 4}

    async def vectors(
        self, embedding: Embedding, texts: Sequence[str], are_queries: bool = False
    ) -> tuple[list[bytes], Usage]:
        provider, model = embedding["provider"], embedding["model"]
        try:
            if provider == _LOCAL:
                vectors, usage = await asyncio.to_thread(self._local.embed, model, texts, are_queries), Usage()
            else:
                vectors, usage = await embed(self._models, provider, model, texts)
            return await asyncio.to_thread(_packed, vectors, embedding.get("dimensions") or len(vectors[0])), usage
        except (ModelError, NotConfigured) as error:
            raise model_failed(f"The embedding model {provider}/{model}", error) from None


def model_failed(which: str, error: Exception) -> Refusal:
    reason = "provider_not_initialize" if isinstance(error, NotConfigured) else "completion_request_error"
    return invalid(f"{which} cannot be used: {str(error).rstrip('.')}.", reason)


def _packed(vectors: Sequence[Any], dimensions: int) -> list[bytes]:
    import numpy as np

    if not dimensions or any(len(vector) != dimensions for vector in vectors):
        raise ModelError(f"It gave vectors of {len(vectors[-1])} numbers, and the base has vectors of {dimensions}.")
    matrix = np.array(vectors, "<f4")
    matrix /= np.linalg.norm(matrix, axis=1, keepdims=True).clip(min=1e-20)
    return [row.tobytes() for row in matrix]


class _LocalModels:
    """Each is downloaded and loaded when it is first used."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._loaded: dict[str, TextEmbedding] = {}
        self._loading = threading.Lock()

    def embed(self, name: str, texts: Sequence[str], are_queries: bool) -> list[Any]:
        if name not in self._loaded:
            with self._loading:
                self._loaded[name] = self._loaded.get(name) or self._load(name)
        model = self._loaded[name]
        return list(model.query_embed(texts) if are_queries else model.passage_embed(texts))

    def _load(self, name: str) -> TextEmbedding:
        if not find_spec("fastembed"):
            raise NotConfigured("Install Tailrace with its 'embeddings' extra.")
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType

        if all(known["model"] != _SMALL for known in TextEmbedding.list_supported_models()):
            TextEmbedding.add_custom_model(
                _SMALL, PoolingType.MEAN, True, ModelSource(hf=_SMALL), 384, "onnx/model_quantized.onnx"
            )
        try:
            return TextEmbedding(name, str(self._folder))
        except (ValueError, OSError) as error:
            raise ModelError(str(error)) from None
