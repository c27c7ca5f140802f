"""Answers the editor while the user works, beside ComfyUI's queue and without a run."""

import asyncio
import uuid
from collections import OrderedDict, deque
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import folder_paths
from aiohttp import web
from server import PromptServer

from ..vimf_core.common import InputError, Progress
from ..vimf_core.editing.sessions import Edit, PhotoSession, Session
from ..vimf_core.editing.views import draft_view, objects_view, scene_view
from ..vimf_core.editing.wording import in_editor_words
from ..vimf_core.scene.materials import MATERIALS
from ..vimf_core.scene.spec import OBJECT_SHAPES, Spec, checked, parse_json

KEPT_SESSIONS, KEPT_DRAFTS = 4, 16
TEMP_FOLDER = "vimf"


class _Open(NamedTuple):
    """A session, and the node's inputs from which it was made."""

    session: Session
    inputs: tuple[object, ...]


class _Question(Spec):
    select: str = ""
    arrange: str = ""
    arrows: str = ""
    client: str = ""


_SESSIONS: OrderedDict[str, _Open] = OrderedDict()
_DRAFTS: deque[Path] = deque()


def opened(inputs: tuple[object, ...], make: Callable[[], Session]) -> tuple[str, Any]:
    """Returns the name and the session for these very inputs, which ComfyUI's cache hands again."""
    identities = list(map(id, inputs))
    known = (name for name, each in _SESSIONS.items() if list(map(id, each.inputs)) == identities)
    name = next(known, None) or uuid.uuid4().hex
    if name not in _SESSIONS:
        _SESSIONS[name] = _Open(make(), inputs)
    _SESSIONS.move_to_end(name)
    if len(_SESSIONS) > KEPT_SESSIONS:
        _SESSIONS.popitem(last=False)
    return name, _SESSIONS[name].session


def add_routes() -> None:
    routes = PromptServer.instance.routes
    routes.get("/vimf/editor/{session}/photo")(_photo)
    routes.post("/vimf/editor/{session}/{view:board|objects|scene|draft}")(_view)


def _session(request: web.Request) -> Session:
    if not (found := _SESSIONS.get(request.match_info["session"])):
        raise web.HTTPGone
    return found.session


async def _photo(request: web.Request) -> web.Response:
    picture = await asyncio.to_thread(_session(request).picture)
    picture.save(jpeg := BytesIO(), "JPEG", quality=90)
    return web.Response(body=jpeg.getvalue(), content_type="image/jpeg")


async def _view(request: web.Request) -> web.Response:
    """Gives one view as JSON, or `error` with the message that a run would end in."""
    session, name = _session(request), request.match_info["view"]
    views = {"board": _board, "objects": objects_view, "scene": scene_view, "draft": _draft}
    try:
        question = checked(_Question, parse_json(await request.read(), "The edit"), "The edit")
        edit = Edit(question.select, question.arrange, question.arrows)
        # The model's download, which only the objects wait for, outlasts the click that began it.
        progress = _telling(question.client) if name == "objects" else _while_awaited(request)
        return web.json_response(await asyncio.to_thread(views[name], session, edit, progress))
    except InputError as error:
        return web.json_response({"error": in_editor_words(str(error))})
    except _Abandoned:
        raise web.HTTPRequestTimeout from None


class _Abandoned(Exception):
    """The browser no longer waits for the answer."""


def _while_awaited(request: web.Request) -> Progress:
    def check(share: float) -> None:
        if request.transport is None or request.transport.is_closing():
            raise _Abandoned

    return check


def _telling(client: str) -> Progress:
    def tell(share: float) -> None:
        if client and 0 < share < 1:
            PromptServer.instance.send_sync("vimf.fetching", {"share": share}, client)

    return tell


def _board(session: Session, edit: Edit, progress: Progress) -> dict[str, Any]:
    """Tells what stays the same through all edits."""
    own = session if isinstance(session, PhotoSession) else None
    return {
        "size": session.size,
        "has_masks": own is None or own.masks is not None,
        "has_depth": own is not None and own.geometry is not None,
        "materials": list(MATERIALS),
        "shapes": OBJECT_SHAPES,
    }


def _draft(session: Session, edit: Edit, progress: Progress) -> dict[str, Any]:
    folder = Path(folder_paths.get_temp_directory(), TEMP_FOLDER)
    folder.mkdir(parents=True, exist_ok=True)
    _DRAFTS.append(path := folder / f"{uuid.uuid4().hex}.mp4")
    if len(_DRAFTS) > KEPT_DRAFTS:
        with suppress(OSError):  # Windows keeps what is being played.
            _DRAFTS.popleft().unlink()
    video = {"type": "temp", "subfolder": TEMP_FOLDER, "filename": path.name}
    view = draft_view(session, edit, progress, path)
    return view | {"video": video if view["moves"] else None}
