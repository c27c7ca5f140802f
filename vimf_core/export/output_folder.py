"""Writes a run's files so that a folder holds those of one run, and the user's own are safe."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..common import InputError
from ..scene.files import check_no_overwrite, replacing
from .folder_lock import locked_folder
from .ownership import JOURNAL, OUTPUTS, REPORT, file_digest, own_files, report_digest

MAX_FOREIGN = 2
"""More foreign files than this, with our outputs' names, are a run that has lost its report."""


@dataclass
class Outputs:
    """What a run hands to `output_folder`, and gets back from it.

    Attributes:
        paths: where to write each file, by its final name.
        report: what the run puts here becomes report.json.
        notes: after the run, a sentence for each foreign file that lies among the outputs.
    """

    paths: dict[str, Path]
    report: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@contextmanager
def output_folder(folder: Path, names: Sequence[str], inputs: Sequence[Path]) -> Iterator[Outputs]:
    """Holds `folder` for one run. If the block succeeds, its files replace all of the last run's.

    Args:
        names: the files that it writes, besides the report.
        inputs: the files that it reads, which are always kept.
    """
    written = (*names, REPORT)
    check_no_overwrite(inputs, (folder / name for name in written))
    outputs = Outputs({name: _partial(folder, name) for name in names})
    with locked_folder(folder), ExitStack() as stack:
        _survey(folder, written, inputs)
        stack.callback(_remove_temporary_files, folder)
        # This block covers all of the writing, so that a full disk gets its message.
        with replacing(folder / JOURNAL) as journal:
            yield outputs
            digests = _write_report(outputs, _partial(folder, REPORT))
            # The user may have changed the folder during the run.
            earlier, foreign = _survey(folder, written, inputs)
            journal.write_text(json.dumps({"earlier": earlier, "new": digests}), "utf-8")
        # The old report leaves first and the new one comes last, so none lies beside other files.
        _move_all(
            [(folder / name, _set_aside(folder, name)) for name in OUTPUTS if name in earlier]
            + [(_partial(folder, name), folder / name) for name in written]
        )
    outputs.notes += [f"{folder / name} is not from this run, and was kept." for name in foreign]


def _survey(
    folder: Path, written: Sequence[str], inputs: Sequence[Path]
) -> tuple[dict[str, str], list[str]]:
    """Returns the earlier files that go, with their digests, and the foreign ones that stay.

    It refuses a folder in which the run would overwrite a foreign file.
    """
    used = {path.resolve() for path in inputs}
    paths = (folder / name for name in OUTPUTS)
    present = [path.name for path in paths if os.path.lexists(path) and path.resolve() not in used]
    earlier = {name: digest for name, digest in own_files(folder).items() if name in present}
    foreign = [name for name in present if name not in earlier]
    in_the_way = [name for name in foreign if name in written]
    for name in in_the_way:
        if (folder / name).is_dir():
            raise InputError(f"The output {folder / name} is a folder; choose another -o.")
    if refused := foreign if len(foreign) > MAX_FOREIGN else in_the_way:
        raise InputError(
            f"{folder} holds files that may be your own, or edited by you ({', '.join(refused)}); "
            "move or delete them, or choose another -o."
        )
    return earlier, foreign


def _write_report(outputs: Outputs, path: Path) -> dict[str, str]:
    """Writes the report with the digests of the run's files, and returns those."""
    report = json.loads(json.dumps(outputs.report))
    digests = {name: file_digest(each) for name, each in outputs.paths.items()}
    digests[REPORT] = report_digest(report)
    path.write_text(json.dumps(report | {"files": digests}, indent=2) + "\n", "utf-8")
    return digests


def _move_all(moves: Sequence[tuple[Path, Path]]) -> None:
    """Renames all of the files or none. Windows refuses one that a player has open."""
    with ExitStack() as undo:
        for source, target in moves:
            try:
                source.replace(target)
            except PermissionError:
                raise InputError(
                    f"{source} is in use or protected; close the program that shows it, or choose "
                    "another -o."
                ) from None
            undo.callback(target.replace, source)
        undo.pop_all()


def _remove_temporary_files(folder: Path) -> None:
    """Also removes those of a run that was killed. Its journal stays until a report is there."""
    for name in OUTPUTS:
        _partial(folder, name).unlink(missing_ok=True)
        _set_aside(folder, name).unlink(missing_ok=True)
    if (folder / REPORT).exists():
        (folder / JOURNAL).unlink(missing_ok=True)


def _partial(folder: Path, name: str) -> Path:
    return folder / f".partial-{name}"


def _set_aside(folder: Path, name: str) -> Path:
    return folder / f".earlier-{name}"
