"""How often a VLM turns 40 sentences about the example pictures into the right pushes.

python benchmarks/prompts.py        asks the server that VIMF_VLM_URL names
python benchmarks/prompts.py MODEL  serves a SmolVLM with llama.cpp, and asks that

prompts.json gives each sentence's pushes as [object, action, aims...], of which any aim counts.
"""

import json
import os
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from common import print_table
from smolvlm import served

from vimf_core.common import InputError, Progress
from vimf_core.direct.intent import Intent
from vimf_core.example.scenarios import SCENARIOS
from vimf_core.language.endpoint import Endpoint
from vimf_core.language.nouns import movable_nouns
from vimf_core.language.planning import plan_from_prompt
from vimf_core.language.questions import Question
from vimf_core.lift.shot import scene_of
from vimf_core.scene.files import read_shot
from vimf_core.scene.scene import Scene
from vimf_core.scene.spec import Push

PROMPTS = json.loads(Path(__file__).with_suffix(".json").read_text("utf-8"))
CHECKS = ("Usable", "at the first try", "Right objects", "and actions", "and aims")


class Counted:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint, self.tries = endpoint, 0

    def ask(self, question: Question, tick: Progress) -> str:
        self.tries = len(question.refused) + 1
        return self.endpoint.ask(question, tick)


def example_scene(name: str) -> Scene:
    path = SCENARIOS[name].shot
    return scene_of(read_shot(path), path.parent)


def aimed_at(push: Push, aim: int | str | None, scene: Scene) -> bool:
    """An object must be named. A direction may be given in any way, to within 30 degrees."""
    if aim is None or isinstance(aim, int):
        return push.toward == aim and push.aimed == (aim is not None)
    meant = Push.model_validate({"object": push.object, "direction": aim})
    return bool(Intent.of(push, scene).heading @ Intent.of(meant, scene).heading > 0.866)


def right(pushes: Sequence[Push], labels: list[list[Any]], scene: Scene) -> int:
    """How many of objects, actions and aims are right, in that order. An extra push is wrong."""
    pushes = sorted(pushes, key=lambda push: push.object)
    if [push.object for push in pushes] != [label[0] for label in labels]:
        return 0
    pairs = list(zip(pushes, labels, strict=True))
    if any(push.action != label[1] for push, label in pairs):
        return 1
    return 2 + all(any(aimed_at(push, aim, scene) for aim in label[2:]) for push, label in pairs)


def things_in(nouns: str) -> int:
    return sum(int(kind.partition(":")[2] or 1) for kind in nouns.split(","))


def measure(model: Counted) -> None:
    """Each answer goes to stderr, to be read."""
    passed, blind, counted = Counter[str](), Counter[str](), 0
    for name, cases in PROMPTS.items():
        scene = example_scene(name)
        alone = len(scene.bodies) == 1
        always = Push(object=1, direction="right") if alone else Push(object=1, toward=2)
        for prompt, labels in cases:
            blind.update(CHECKS[: 2 + right([always], labels, scene)])
            try:
                pushes = plan_from_prompt(scene, prompt, model).pushes
            except InputError as error:
                print(prompt, error, file=sys.stderr)
                continue
            print(prompt, [p.model_dump(exclude_defaults=True) for p in pushes], file=sys.stderr)
            passed.update(CHECKS[: 1 + (model.tries == 1)])
            passed.update(CHECKS[2 : 2 + right(pushes, labels, scene)])
        try:
            assert scene.photo is not None
            nouns = movable_nouns(scene.photo, "", model)
            counted += things_in(nouns) == len(scene.bodies)
        except InputError as error:
            nouns = str(error)
        print(f"{name}: {nouns}", file=sys.stderr)
    print_table(
        ["Of 40", *CHECKS, f"Pictures counted right, of {len(PROMPTS)}"],
        [
            [model.endpoint.model, *(passed[check] for check in CHECKS), counted],
            ["Always object 1 into 2", *(blind[check] for check in CHECKS), ""],
        ],
    )


if __name__ == "__main__":
    with ExitStack() as servers:
        if sys.argv[1:]:
            os.environ.update(servers.enter_context(served(sys.argv[1])))
        measure(Counted(Endpoint.from_environment()))
