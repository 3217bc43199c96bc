"""Bases, documents, chunks and hits, as the objects that Dify gives."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any

from tailrace_models.chat import estimate_tokens
from tailrace_tools.knowledge.metadata import AUTHOR, metadata_of
from tailrace_tools.knowledge.search import Hit
from tailrace_tools.store.knowledge import Row

Json = dict[str, Any]


def dataset_record(dataset: Row, totals: Row | None, tags: Sequence[Json]) -> Json:
    embedding, count = dataset.embedding or {}, totals.documents if totals else 0
    return {
        **_stamps(dataset),
        "name": dataset.name,
        "description": dataset.description,
        "permission": dataset.permission,
        "provider": "vendor",
        "data_source_type": "upload_file",
        "author_name": AUTHOR,
        "indexing_technique": dataset.technique,
        "embedding_model": embedding.get("model", ""),
        "embedding_model_provider": embedding.get("provider", ""),
        "embedding_available": True,
        "retrieval_model_dict": dataset.retrieval,
        "doc_form": totals.form if totals else "text_model",
        "document_count": count,
        "total_documents": count,
        "total_available_documents": totals.available if totals else 0,
        "word_count": int(totals.characters) if totals else 0,
        "tags": tags,
        "doc_metadata": dataset.fields,
        "built_in_field_enabled": dataset.shows_built_in,
        "enable_api": True,
        "is_multimodal": False,
        "runtime_mode": "general",
        **dict.fromkeys(["external_knowledge_info", "external_retrieval_model", "summary_index_setting", "icon_info"]),
    }


def document_record(dataset: Row, document: Row) -> Json:
    file = document.file | {"id": document.batch, "extension": document.file["extension"][1:], "created_by": AUTHOR}
    return {
        **_stamps(document),
        **_switch(document),
        "position": document.position,
        "name": document.name,
        "batch": document.batch,
        "data_source_type": "upload_file",
        "data_source_info": {"upload_file_id": document.batch, "upload_file": file},
        "data_source_detail_dict": {"upload_file": file},
        "created_from": "api",
        "indexing_status": document.status,
        "display_status": document.display_status,
        "error": document.error,
        "archived": document.archived,
        "tokens": document.tokens,
        "word_count": document.characters,
        "hit_count": 0,
        "doc_form": document.form,
        "doc_language": document.language,
        "doc_type": None,
        "doc_metadata": metadata_of(dataset, document),
        "summary_index_status": None,
        "need_summary": False,
    }


def progress_record(document: Row, completed: int, total: int) -> Json:
    steps = ("parsing", "cleaning", "splitting")
    return {
        "id": document.id,
        "indexing_status": document.status,
        "error": document.error,
        "processing_started_at": seconds(document.started_at),
        **{f"{step}_completed_at": seconds(document.split_at) for step in steps},
        "completed_at": seconds(document.completed_at),
        "paused_at": None,
        "stopped_at": None,
        "completed_segments": completed,
        "total_segments": total,
    }


def segment_record(segment: Row, children: Sequence[Row] = ()) -> Json:
    return {
        **_stamps(segment),
        **_switch(segment),
        "document_id": segment.document_id,
        "position": segment.position,
        "content": segment.content,
        "sign_content": segment.content,
        "answer": segment.answer,
        "keywords": segment.keywords,
        "word_count": len(segment.content),
        "tokens": estimate_tokens(segment.content),
        "index_node_id": segment.id,
        "index_node_hash": _hash(segment),
        "hit_count": 0,
        "status": "completed",
        "indexing_at": int(segment.updated_at),
        "completed_at": int(segment.updated_at),
        "child_chunks": list(map(child_record, children)),
        "attachments": [],
        **dict.fromkeys(["error", "stopped_at", "summary"]),
    }


def child_record(child: Row) -> Json:
    return {
        **_stamps(child),
        "segment_id": child.parent_id,
        "position": child.position,
        "content": child.content,
        "word_count": len(child.content),
        "type": "automatic" if child.updated_at == child.created_at else "customized",
    }


def hit_record(hit: Hit) -> Json:
    document = {"id": hit.document.id, "name": hit.document.name, "data_source_type": "upload_file", "doc_type": None}
    return {
        "segment": segment_record(hit.segment) | {"document": document | {"doc_metadata": _values(hit)}},
        "child_chunks": _children(hit),
        "score": hit.score,
        "files": [],
        "tsne_position": None,
        "summary": None,
    }


def passage(hit: Hit, position: int) -> Json:
    """An item of the `result` of Dify's node."""
    dataset, document, segment = hit.dataset, hit.document, hit.segment
    metadata = {
        "_source": "knowledge",
        "position": position,
        "score": hit.score,
        "dataset_id": dataset.id,
        "dataset_name": dataset.name,
        "document_id": document.id,
        "document_name": document.name,
        "data_source_type": "upload_file",
        "document_data_source_type": "upload_file",
        "doc_metadata": _values(hit),
        "retriever_from": "workflow",
        "segment_id": segment.id,
        "segment_position": segment.position,
        "segment_word_count": len(segment.content),
        "segment_hit_count": 0,
        "segment_index_node_hash": _hash(segment),
        "child_chunks": _children(hit),
    }
    return {"content": hit.text, "title": document.name, "metadata": metadata, "files": None, "summary": None}


def seconds(moment: float | None) -> int | None:
    return None if moment is None else int(moment)


def _stamps(row: Row) -> Json:
    times = {"created_at": int(row.created_at), "updated_at": int(row.updated_at)}
    return {"id": row.id, **times, "created_by": AUTHOR, "updated_by": AUTHOR}


def _switch(row: Row) -> Json:
    is_on = row.disabled_at is None
    return {"enabled": is_on, "disabled_at": seconds(row.disabled_at), "disabled_by": None if is_on else AUTHOR}


def _values(hit: Hit) -> Json | None:
    return {field["name"]: field["value"] for field in metadata_of(hit.dataset, hit.document)} or None


def _children(hit: Hit) -> list[Json]:
    return [
        {"id": row.id, "content": row.content, "position": row.position, "score": score} for row, score in hit.children
    ]


def _hash(segment: Row) -> str:
    return hashlib.sha256(segment.content.encode()).hexdigest()
