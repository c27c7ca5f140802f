"""A chat request to an OpenAI-compatible server.

Its address and key come from the environment alone. Workflows are shared and embedded in output
files, so they must not be able to hold a key or to send one elsewhere.
"""

import json
import os
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Any

from ..common import InputError, Progress

TIMEOUT_SECONDS = 180
PAUSES = (1.0, 4.0)
"""Seconds before each further try, when the server is busy."""
MOST_BYTES = 1 << 20


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would pass the key on to wherever a redirect points."""

    def redirect_request(self, *arguments: Any, **options: Any) -> None:
        return None


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    key: str = field(default="", repr=False)

    @classmethod
    def from_environment(cls) -> "Endpoint":
        url, model, key = (os.getenv(f"VIMF_VLM_{x}", "").strip() for x in ("URL", "MODEL", "KEY"))
        if not url.startswith(("http://", "https://")) or not model:
            raise InputError(
                "No VLM is set up. Start ComfyUI with VIMF_VLM_URL (such as "
                "https://api.openai.com/v1), VIMF_VLM_MODEL and, if the server needs one, "
                "VIMF_VLM_KEY in its environment; or use the Push node, which needs no model."
            )
        if not (key.isascii() and key.isprintable()):
            raise InputError("VIMF_VLM_KEY holds a character that no key has; copy the key again.")
        return cls(url.rstrip("/").removesuffix("/chat/completions"), model, key)

    def ask(self, messages: list[dict[str, Any]], schema: dict[str, Any], tick: Progress) -> str:
        """The text of the answer. `tick` is called while waiting, and may cancel."""
        answer_format = {"name": "answer", "strict": True, "schema": schema}
        body = {
            "model": self.model,
            "messages": messages,
            "response_format": {"type": "json_schema", "json_schema": answer_format},
        }
        pool = ThreadPoolExecutor(1)
        try:
            for pause in (0.0, *PAUSES):
                for _ in range(round(pause * 10)):
                    tick(0)
                    time.sleep(0.1)
                request = pool.submit(self._post, json.dumps(body).encode())
                while wait([request], 0.1).not_done:
                    tick(0)
                status, text = request.result()
                if status != 429 and status < 500:
                    break
        finally:
            pool.shutdown(wait=False)
        return self._content(status, text.replace(self.key, "[key]") if self.key else text)

    def _post(self, body: bytes) -> tuple[int, str]:
        headers = {"Content-Type": "application/json"}
        if self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        try:
            request = urllib.request.Request(f"{self.url}/chat/completions", body, headers)
            reply = urllib.request.build_opener(_NoRedirects).open(request, timeout=TIMEOUT_SECONDS)
            with reply:
                return reply.status, reply.read(MOST_BYTES).decode(errors="replace")
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read(MOST_BYTES).decode(errors="replace")
        except (OSError, HTTPException, ValueError) as error:
            # The error's own text may quote the address, which can hold a password.
            cause = type(getattr(error, "reason", error)).__name__
            raise InputError(
                f"The VLM did not answer ({cause}); check VIMF_VLM_URL and that the server runs."
            ) from None

    @staticmethod
    def _content(status: int, text: str) -> str:
        if status in (401, 403):
            raise InputError(f"The VLM server refused the key (HTTP {status}); check VIMF_VLM_KEY.")
        try:
            return str(json.loads(text)["choices"][0]["message"]["content"])
        except (ValueError, LookupError, TypeError):
            raise InputError(
                f"The VLM server gave no chat answer (HTTP {status}: {' '.join(text.split())[:300]}"
                "); check VIMF_VLM_URL and VIMF_VLM_MODEL."
            ) from None
