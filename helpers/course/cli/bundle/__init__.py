"""The course on a USB stick. `course.py` installs from one, and then calls `unpack` for the models.

memory-aware-agents/      the course's own files
  offline/wheels/KIND/    for each kind of computer and version of Python
  offline/hub/, local/    the models, laid out as in their caches
  offline/models.json     their sizes and checksums; written last, so it marks a bundle as complete
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from ....errors import InvalidInputError, ModelError, StorageError
from ....models.hub import ONNX_MODEL, TOKENIZER, cached_onnx
from ....models.local.catalogue import DEFAULT_MODEL
from ....models.local.files import find_model, place_of
from ....models.local.process import LocalServer
from ....paths import ROOT
from ....retrieval.rerank import RERANKING_MODEL
from ....settings import Settings, load_settings
from ...models.rehearsal import Rehearsal
from ..checkout import course_folder
from ..hub import cached_snapshot, hub_cache, hub_name
from . import split_files, wheels

NAME = "memory-aware-agents"
# Only what is named here is packed, so that a key or a database beside it cannot be handed to a class.
FILES = ["course.py", "pyproject.toml", "environment.yml", "README.md", "LICENSE", ".env.example", ".gitignore"]
FOLDERS = ["benchmarks", "data", "docker", "docs", "examples", "helpers", "lessons", "tests"]
PRIVATE = [".*", "__pycache__", "workspace", "*.db", "*.db-*", "grades"]
# The assignments' answers, and the tests that quote them
ANSWERS = ["lessons/assignments/answers", "tests/assignments"]

Files = dict[Path, Path]  # where each file goes, and where it is now


def bundle(
    stick: Annotated[Path, typer.Argument(help=f"The stick, or any folder. The course goes in {NAME}/ there.")],
    chat_model: Annotated[bool, typer.Option(help="Pack the local chat model too, if it is installed.")] = True,
    python: Annotated[
        list[str] | None, typer.Option(help="Also pack wheels for this other Python. May be repeated.")
    ] = None,
) -> None:
    """Pack the course, its models and its wheels for a USB stick, from which it installs with no network."""
    settings = load_settings()
    target = _target(stick)
    course = _course_files(settings)
    models = _hub_files(settings)
    if chat_model:
        models |= _chat_files(settings)
    pythons = {wheels.kind_of(program): program for program in [*(python or []), sys.executable]}
    with tempfile.TemporaryDirectory() as folder:
        for kind, program in pythons.items():
            print(f"Fetching the wheels for {kind}. This takes a few minutes.", flush=True)
            wheels.gather(program, Path(folder, kind))
        course |= {Path("offline", "wheels", *file.parts[-2:]): file for file in Path(folder).glob("*/*.whl")}
        size = sum(file.stat().st_size for file in [*course.values(), *models.values()])
        replaced = [*FOLDERS, "rehearsal", "offline/hub", "offline/local", *(f"offline/wheels/{k}" for k in pythons)]
        print(f"Copying {size / 1e9:.1f} GB to {target}", flush=True)
        try:
            _make_room(target, [target / name for name in replaced], size)
            _write(target, course, models)
        except OSError as error:
            raise StorageError(f"Cannot write to {target}: {error.strerror}. Mend that, and run this again.") from error

    kinds = ", ".join(sorted(path.name for path in (target / "offline" / "wheels").iterdir()))
    chat = any(place.parts[0] == "local" for place in models)
    print(f"Done. It installs on: {kinds}.")
    print("The chat model is packed." if chat else "No chat model is packed.")
    print(f"Eject the stick before you pull it out. Students run `python course.py` in its {NAME} folder.")


def unpack(offline: Path) -> None:
    """Put a bundle's models where this computer looks for them."""
    homes = {"hub": hub_cache(), "local": LocalServer(load_settings()).home}
    try:
        for name, (size, checksum) in json.loads((offline / "models.json").read_text(encoding="utf-8")).items():
            home, *parts = name.split("/")
            split_files.unpack(offline / name, homes[home].joinpath(*parts), size, checksum)
    except (ValueError, KeyError) as error:
        raise StorageError(f"{offline / 'models.json'} is damaged. Have the bundle made again.") from error
    except OSError as error:
        raise StorageError(f"Cannot copy the models: {error}. Check the stick and the free space.") from error


def _target(stick: Path) -> Path:
    course_folder("lessons")
    target = stick.expanduser().resolve() / NAME
    if not target.parent.is_dir():
        raise InvalidInputError(f"There is no folder {target.parent}. Plug the stick in, or make the folder first.")
    if target.is_relative_to(ROOT):
        raise InvalidInputError(f"{target} is inside the course. Name the stick, or a folder elsewhere.")
    if target.exists() and not (target / "offline" / "wheels").is_dir():
        raise InvalidInputError(f"{target} is there already, and is not a bundle. Move it, or name another folder.")
    return target


def _course_files(settings: Settings) -> Files:
    folders = {name: ROOT / name for name in FOLDERS}
    if settings.rehearsal:
        rehearsal = Rehearsal(settings.rehearsal)
        print(f"Your rehearsal of {rehearsal.read()} is packed too, as rehearsal/.")
        folders["rehearsal"] = rehearsal.folder
    files = {Path(name): ROOT / name for name in FILES}
    for name, folder in folders.items():
        files |= {name / file.relative_to(folder): file for file in folder.rglob("*") if file.is_file()}
    database = (ROOT / "lessons" / settings.database.get_secret_value()).name  # whatever its ending
    private = [*PRIVATE, database, f"{database}-*"]
    return {
        place: file
        for place, file in files.items()
        if not any(Path(part).match(pattern) for part in place.parts[1:] for pattern in private)
        if not any(place.is_relative_to(folder) for folder in ANSWERS)
    }


def _hub_files(settings: Settings) -> Files:
    names = {Settings.model_fields["embedding_model"].default, RERANKING_MODEL}
    if not settings.embedding_base_url and not Path(settings.embedding_model).is_dir():
        names.add(hub_name(settings.embedding_model))
    files = []
    for name in sorted(names):
        if not (snapshot := cached_snapshot(name)):
            raise ModelError(f"{name} is not downloaded. Run `python course.py setup`, and then this again.")
        if cached_onnx(name):
            files += [snapshot / ONNX_MODEL, snapshot / TOKENIZER]
        else:
            files += sorted(snapshot.rglob("*"))
        files.append(snapshot.parents[1] / "refs" / "main")
    return {"hub" / file.relative_to(hub_cache()): file for file in files if file.is_file()}


def _chat_files(settings: Settings) -> Files:
    home = LocalServer(settings).home
    installed = {name: find_model(name, home) for name in (DEFAULT_MODEL, settings.model) if name}
    return {place_of(name, Path("local")): file for name, file in installed.items() if file}


def _make_room(target: Path, replaced: list[Path], size: int) -> None:
    """An earlier bundle is taken apart only once the new one is known to fit. Other kinds' wheels stay."""
    regained = sum(file.stat().st_size for folder in replaced for file in folder.rglob("*") if file.is_file())
    if (free := shutil.disk_usage(target.parent).free + regained) < size * 1.02:  # files take whole clusters
        raise StorageError(
            f"The bundle takes {size / 1e9:.1f} GB, and {target.parent} has {free / 1e9:.1f}. Free some space, or "
            "leave the chat model out with --no-chat-model."
        )
    (target / "offline" / "wheels").mkdir(parents=True, exist_ok=True)
    (target / "offline" / "models.json").unlink(missing_ok=True)
    for folder in filter(Path.exists, replaced):
        shutil.rmtree(folder)


def _write(target: Path, course: Files, models: Files) -> None:
    for place, file in course.items():
        (target / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target / place)  # contents alone: FAT32 has no permissions either
    packed = {
        place.as_posix(): (file.stat().st_size, split_files.pack(file, target / "offline" / place))
        for place, file in models.items()
    }
    (target / "offline" / "models.json").write_text(json.dumps(packed, indent=1), encoding="utf-8")
