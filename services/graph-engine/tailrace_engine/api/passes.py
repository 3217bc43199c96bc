"""PassService: the console's sessions, and the reviewer's way to one form."""

from __future__ import annotations

import hashlib
import hmac
import time
from typing import Any

from tailrace.admin.v1 import passes_pb2 as pb
from tailrace_engine.api.encoding import fill_form
from tailrace_engine.api.files import store
from tailrace_engine.api.requests import decode
from tailrace_engine.running.commands import Commands
from tailrace_files import Owner, Storage
from tailrace_rpc import passes
from tailrace_rpc.auth import Context, require_token, token_of
from tailrace_rpc.refusals import invalid, unauthorized
from tailrace_settings import Settings

_SESSION_SECONDS = 24 * 3600


class PassServicer:
    def __init__(self, settings: Settings, commands: Commands, storage: Storage) -> None:
        self._secret = settings.secret("admin_token")
        self._base = (settings.public_url or settings.url).rstrip("/")
        self._commands = commands
        self._storage = storage

    async def CreateSession(self, request: pb.CreateSessionRequest, context: Context) -> pb.CreateSessionResponse:
        token = token_of(context)
        is_secret = hmac.compare_digest(token.encode(), self._secret.encode())
        if not (is_secret or passes.subject_of(token, self._secret, "sign-in")):
            raise unauthorized("The token is wrong, or the link has expired.")
        return pb.CreateSessionResponse(session=passes.issue(self._secret, "session", time.time() + _SESSION_SECONDS))

    async def ShareForm(self, request: pb.ShareFormRequest, context: Context) -> pb.ShareFormResponse:
        """A form's own token is no pass: it is in the run's events, which whoever asked for the review may see."""
        require_token(context, self._secret)
        form = (await self._commands.open_form(request.token, None)).form
        form_pass = passes.issue(self._secret, "form", form.expires_at + 1, form.token)
        return pb.ShareFormResponse(form_pass=form_pass, url=f"{self._base}/console/review#{form_pass}")

    async def GetReview(self, request: pb.GetReviewRequest, context: Context) -> pb.GetReviewResponse:
        response = pb.GetReviewResponse()
        fill_form((await self._commands.open_form(self._form_token(context), None)).form, response.form)
        return response

    async def SubmitReview(self, request: pb.SubmitReviewRequest, context: Context) -> pb.SubmitReviewResponse:
        token, inputs = self._form_token(context), decode("inputs", request.inputs_json or "{}", dict[str, Any])
        await self._commands.submit(token, None, _reviewer(token), request.action, inputs)
        return pb.SubmitReviewResponse()

    async def UploadForReview(self, request: pb.UploadForReviewRequest, context: Context) -> pb.UploadForReviewResponse:
        record = await self._commands.open_form(self._form_token(context), None)
        if not any(field["type"] in ("file", "file-list") for field in record.form.fields):
            raise invalid("The form takes no files.")
        owner = Owner(record.app_id, _reviewer(record.form.token))
        file = await store(self._storage, owner, request.name, request.mime_type, request.source)
        return pb.UploadForReviewResponse(file=file)

    def _form_token(self, context: Context) -> str:
        if token := passes.subject_of(token_of(context), self._secret, "form"):
            return token
        raise unauthorized("The link is wrong, or its form has expired.")


def _reviewer(form_token: str) -> str:
    """Each form has a user of its own, so that a reviewer can name no file but their own."""
    return f"reviewer-{hashlib.sha256(form_token.encode()).hexdigest()[:12]}"
