"""Sends chat requests to an OpenAI-compatible server.

Its address and key come from the environment alone. Workflows are shared and embedded in output
files, so they must not be able to hold a key or to send one elsewhere.
"""

import io
import json
import os
import threading
import time
import urllib.error
import urllib.request
from base64 import b64encode
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from typing import Any, NamedTuple

from PIL import Image

from ..common import InputError, Progress
from .questions import Question

TIMEOUT_SECONDS = 180
PAUSES = (1.0, 4.0)
"""A busy server that names no longer time is tried again after these many seconds."""
LONGEST_PAUSE = 60
MAX_BYTES = 1 << 20
TICK_SECONDS = 0.1
REASONING_KEYS = ("reasoning_content", "reasoning")
"""Servers put a model's reasoning under these keys, and its answer too if that has no end mark."""


class _Reply(NamedTuple):
    status: int
    text: str
    retry_after: float

    @property
    def busy(self) -> bool:
        return self.status in (408, 409, 429) or self.status >= 500


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Refuses redirects, since urllib would pass the key on to wherever one points."""

    def redirect_request(self, *arguments: Any, **options: Any) -> None:
        return None


@dataclass(frozen=True)
class Endpoint:
    """Holds a server's address and key.

    `seconds` is the time for one request, from connecting to the reply's last byte.
    """

    url: str = field(repr=False)
    model: str
    key: str = field(default="", repr=False)
    seconds: float = TIMEOUT_SECONDS

    @classmethod
    def from_environment(cls) -> Endpoint:
        names = ("URL", "MODEL", "KEY", "TIMEOUT")
        url, model, key, seconds = (os.getenv(f"VIMF_VLM_{name}", "").strip() for name in names)
        if not url.startswith(("http://", "https://")) or not model:
            raise InputError(
                "No VLM is set up. Connect Qwen3-VL or Gemma from Load CLIP to 'clip', or start "
                "ComfyUI with VIMF_VLM_URL (such as https://api.openai.com/v1), VIMF_VLM_MODEL "
                "and, if the server needs one, VIMF_VLM_KEY in its environment."
            )
        if not (key.isascii() and key.isprintable()):
            raise InputError("VIMF_VLM_KEY holds a character that no key has; copy the key again.")
        if seconds and not (seconds.isdecimal() and 1 <= float(seconds) <= 86_400):
            raise InputError("VIMF_VLM_TIMEOUT is no time; give whole seconds, from 1 to 86400.")
        return cls(url, model, key, float(seconds or TIMEOUT_SECONDS))

    def ask(self, question: Question, tick: Progress) -> str:
        # Reasoning models refuse a temperature, and would spend a token limit on thinking.
        answer_format = {"name": "answer", "strict": True, "schema": question.schema}
        request = {
            "model": self.model,
            "messages": _messages(question),
            "response_format": {"type": "json_schema", "json_schema": answer_format},
        }
        body = json.dumps(request).encode()
        reply = self._awaited(body, tick)
        for pause in PAUSES:
            if not reply.busy or reply.retry_after > LONGEST_PAUSE:
                break
            for _ in range(round(max(pause, reply.retry_after) / TICK_SECONDS)):
                tick(0)
                time.sleep(TICK_SECONDS)
            reply = self._awaited(body, tick)
        return self._content(reply)

    def _awaited(self, body: bytes, tick: Progress) -> _Reply:
        """Posts a request and waits for its reply.

        A daemon thread does the waiting, so a cancelled request holds up no shutdown.
        """
        result: Future[_Reply] = Future()
        deadline = time.monotonic() + self.seconds

        def post() -> None:
            try:
                result.set_result(self._post(body))
            except Exception as error:
                result.set_exception(error)

        threading.Thread(target=post, daemon=True).start()
        while wait([result], TICK_SECONDS).not_done:
            tick(0)
            if time.monotonic() > deadline:
                raise InputError(
                    f"The VLM did not answer within {self.seconds:g} s; choose a smaller model, or "
                    "raise VIMF_VLM_TIMEOUT."
                )
        return result.result()

    def _post(self, body: bytes) -> _Reply:
        # Some hosts' firewalls answer urllib's own name with 403, as if the key were wrong.
        headers = {"Content-Type": "application/json", "User-Agent": "vimf"}
        if self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        opener = urllib.request.build_opener(_NoRedirects)
        try:
            request = urllib.request.Request(_chat_address(self.url), body, headers)
            try:
                reply = opener.open(request, timeout=self.seconds + 1)
            except urllib.error.HTTPError as error:
                reply = error
            with reply:
                data = reply.read(MAX_BYTES + 1)
        except (OSError, HTTPException, ValueError) as error:
            # The error's own text may quote the address, which can hold a password.
            cause = type(getattr(error, "reason", error)).__name__
            raise InputError(
                f"The VLM did not answer ({cause}); check VIMF_VLM_URL and that the server runs."
            ) from None
        if len(data) > MAX_BYTES:
            raise InputError(
                f"The VLM server's reply is over the limit of {MAX_BYTES >> 20} MB; check that "
                "VIMF_VLM_URL names a chat server."
            )
        return _Reply(reply.status, data.decode(errors="replace"), _retry_after(reply.headers))

    def _content(self, reply: _Reply) -> str:
        try:
            choice = json.loads(reply.text)["choices"][0]
            content, refusal = (choice["message"].get(key) for key in ("content", "refusal"))
        except ValueError, LookupError, TypeError, AttributeError, RecursionError:
            raise self._failure(reply) from None
        if refusal or choice.get("finish_reason") == "content_filter":
            raise InputError(
                f"The VLM declined ({self._excerpt(str(refusal or 'content filter'))}); reword the "
                "prompt, or choose another model."
            )
        if str(content or "").strip():
            return str(content)
        # Thoughts that were cut off hold first drafts at best.
        if choice.get("finish_reason") == "length":
            raise InputError(
                "The VLM ran out of tokens before it answered; give its server a longer context, "
                "or choose a model that thinks less."
            )
        thoughts = (str(choice["message"].get(key) or "").strip() for key in REASONING_KEYS)
        return next(filter(None, thoughts), "").removesuffix("</think>")

    def _failure(self, reply: _Reply) -> InputError:
        if reply.status == 401:
            return InputError("The VLM server refused the key (HTTP 401); check VIMF_VLM_KEY.")
        said = f"HTTP {reply.status}: {self._excerpt(reply.text)}"
        if reply.status == 403:
            return InputError(
                f"The VLM server denies access ({said}); check VIMF_VLM_KEY and its rights."
            )
        if reply.busy:
            return InputError(
                f"The VLM server is busy or failing ({said}); try later, or check its log or quota."
            )
        return InputError(
            f"The VLM server gave no chat answer ({said}); check VIMF_VLM_URL, and that "
            "VIMF_VLM_MODEL takes pictures and JSON schemas."
        )

    def _excerpt(self, text: str) -> str:
        return " ".join((text.replace(self.key, "[key]") if self.key else text).split())[:300]


def _chat_address(url: str) -> str:
    """Returns the chat address, given it or its base.

    A query, such as Azure's version, stays last.
    """
    path, mark, query = url.partition("?")
    return f"{path.rstrip('/').removesuffix('/chat/completions')}/chat/completions{mark}{query}"


def _retry_after(headers: Message) -> float:
    """Returns the seconds to wait, from OpenAI's header or HTTP's, or 0 if neither is given."""
    for name, seconds in (("Retry-After-Ms", 1e-3), ("Retry-After", 1)):
        with suppress(ValueError):
            return max(0, seconds * float(headers.get(name, "")))
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(headers.get("Retry-After", "")).timestamp() - time.time()
    return 0


def _messages(question: Question) -> list[dict[str, Any]]:
    """Builds the chat messages.

    What stays the same comes first, so that a server's cache spares it the picture.
    """
    picture = io.BytesIO()
    Image.fromarray(question.picture).save(picture, "JPEG", quality=90)
    address = f"data:image/jpeg;base64,{b64encode(picture.getvalue()).decode()}"
    parts = [
        {"type": "image_url", "image_url": {"url": address}},
        {"type": "text", "text": question.text},
    ]
    messages: list[dict[str, Any]] = [
        {"role": "system", "content": question.instructions},
        {"role": "user", "content": parts},
    ]
    for answer, fault in question.refused:
        messages += [{"role": "assistant", "content": answer}, {"role": "user", "content": fault}]
    return messages
