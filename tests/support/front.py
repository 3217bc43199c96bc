"""An app, as its front end sees it."""

import yaml

from tests.support.apps import MODEL
from tests.support.server import USER


class Front:
    """Calls routes under /v1 as one user."""

    def __init__(self, app, user=USER):
        self.app, self.user = app, user

    def call(self, method, path, **fields):
        given = {"params" if method == "GET" else "json": {"user": self.user, **fields}}
        return self.app.http.request(method, f"/v1{path}", headers=self.app.headers, **given)

    def ok(self, method, path, **fields):
        response = self.call(method, path, **fields)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def refusal(self, method, path, **fields):
        response = self.call(method, path, **fields)
        assert response.json().keys() == {"code", "message", "status"}, response.text
        return response.status_code, response.json()["code"]

    def list(self, path, field=None, **fields):
        found = self.ok("GET", path, **fields)["data"]
        return [one[field] for one in found] if field else found

    def say(self, query, conversation_id="", **body):
        """Gives the ids of the conversation and of the message."""
        body = {"auto_generate_name": False, **body}
        said = self.app.post(query=query, conversation_id=conversation_id, user=self.user, **body).json()
        return said["conversation_id"], said["message_id"]

    def upload(self, path, name, content, mime_type):
        form = {"data": {"user": self.user}, "files": {"file": (name, content, mime_type)}}
        return self.app.http.post(f"/v1{path}", headers=self.app.headers, **form)


def simple_app(mode, **settings):
    return yaml.safe_dump(
        {"app": {"name": "test", "mode": mode}, "model_config": {"model": MODEL, **settings}}
    ).encode()


def keywords(*words, inputs=True, outputs=True):
    """The features of an app that forbids these words."""
    config = {
        "keywords": "\r\n".join(words) + "\n \n",
        "inputs_config": {"enabled": inputs, "preset_response": "Ask nicely."},
        "outputs_config": {"enabled": outputs, "preset_response": "Withheld."},
    }
    return {"sensitive_word_avoidance": {"enabled": True, "type": "keywords", "config": config}}
