"""The output layer: every result file is checked and written here.

A command creates its `OutputFile` or `OutputDirectory` before it starts work, so that it fails early.
A `path` of None stands for no output: nothing is checked or written.
"""

import os
import stat
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from strips_learn.errors import InputError
from strips_learn.formats.files import PathLike, read_text
from strips_learn.formats.manifest import MANIFEST_FILE, MODEL_COMMANDS, RESULT_FILE, Manifest, has_content

BACKUP_DIRECTORY = ".strips-learn-backup"


class OutputFile:
    """A file that the user named. It replaces any regular file but one of `inputs` or of a model."""

    def __init__(self, path: PathLike | None, inputs: Iterable[object] = ()):
        self.path = None if path is None else Path(path)
        if self.path is not None:
            check_writable(self.path)
            _check_not_input(self.path, _identify_inputs(inputs))
            if self.path.exists() and (self.path.name == RESULT_FILE or self.path.suffix == ".pddl"):
                entry = Manifest(self.path.parent).entries.get(self.path.name)
                if entry and entry.command in MODEL_COMMANDS:
                    raise InputError("the output would replace part of a learned model", self.path)

    def write(self, text: str | bytes) -> None:
        if self.path is None:
            return
        path_to_text: dict[Path, str | bytes] = {}
        if (self.path.parent / MANIFEST_FILE).is_file():
            manifest = Manifest(self.path.parent)
            if entry := manifest.entries.get(self.path.name):
                manifest.record_file(self.path.name, text, entry.command)
                path_to_text[manifest.path] = manifest.format_json()
        write_atomically(path_to_text | {self.path: text})


class OutputDirectory:
    """A directory in which `command` chooses the file names. Only unmodified results are replaced.

    `is_earlier_result` recognizes the command's files in a directory that was written without a manifest.
    It cannot detect every edit, so those files are copied to BACKUP_DIRECTORY before they are replaced.
    With `is_rewrite`, it also applies to the files that an existing manifest does not list.
    """

    def __init__(
        self,
        path: PathLike | None,
        command: str,
        inputs: Iterable[object] = (),
        is_earlier_result: Callable[[Path], bool] = lambda path: False,
        *,
        is_rewrite: bool = False,
    ):
        self.path = None if path is None else Path(path)
        self._command, self._is_earlier_result, self._is_rewrite = command, is_earlier_result, is_rewrite
        self._input_ids = _identify_inputs(inputs)
        if self.path is not None:
            check_writable(self.path, is_directory=True)

    def reserve(self, file_names: Iterable[str]) -> None:
        """Raise InputError unless each of `file_names` may be written."""
        if self.path is not None:
            self._check_replaceable(Manifest(self.path), dict.fromkeys(file_names))

    def write(self, name_to_text: Mapping[str, str]) -> tuple[Path, ...]:
        """Write the files, delete the results that they make stale, and return the written paths."""
        if self.path is None or not name_to_text:
            return ()
        manifest = Manifest(self.path)
        self._check_replaceable(manifest, name_to_text)
        stale_names = [
            name
            for name in manifest.find_stale_names(name_to_text, self._command)
            if _identify_file(self.path / name) not in self._input_ids
        ]
        for name, text in name_to_text.items():
            path = self.path / name
            if name not in manifest.entries and path.exists() and not has_content(path, text):
                write_atomically({self.path / BACKUP_DIRECTORY / name: read_text(path)})
            manifest.record_file(name, text, self._command)
        path_to_text = {self.path / name: text for name, text in name_to_text.items()}
        write_atomically(
            {manifest.path: manifest.format_json()} | path_to_text, map(self.path.joinpath, stale_names)
        )
        return tuple(path_to_text)

    def _check_replaceable(self, manifest: Manifest, name_to_text: Mapping[str, str | None]) -> None:
        check_writable(manifest.path)
        for name, text in name_to_text.items():
            check_writable(path := manifest.directory / name)
            if not path.exists() or (text is not None and has_content(path, text)):
                continue
            _check_not_input(path, self._input_ids)
            if cause := self._find_conflict(manifest, name):
                advice = "move it, or choose another output directory"
                raise InputError(f"the output would replace this file, which {cause}; {advice}", path)

    def _find_conflict(self, manifest: Manifest, name: str) -> str | None:
        """Return why the existing file `name` must not be replaced, or None if it may be."""
        entry = manifest.entries.get(name)
        if entry is None:
            is_recognizable = self._is_rewrite or not manifest.path.exists()
            is_result = is_recognizable and self._is_earlier_result(manifest.directory / name)
            return None if is_result else "is not an earlier result"
        if not manifest.is_unmodified(name):
            return "was edited after strips-learn wrote it"
        if entry.command in MODEL_COMMANDS and self._command not in MODEL_COMMANDS:
            return "is part of a learned model"
        return None


def _identify_file(path: PathLike) -> tuple[int, int] | None:
    """Return the device and inode of `path`, which all its links and spellings share, or None if absent."""
    try:
        status = os.stat(path)
    except OSError, ValueError:
        return None
    return status.st_dev, status.st_ino


def _identify_inputs(inputs: Iterable[object]) -> set[tuple[int, int]]:
    """Identify the paths among `inputs`. A model directory stands for the results in it."""
    paths = [item for item in inputs if isinstance(item, str | os.PathLike)]
    directories = [Path(path) for path in paths if os.path.isdir(path)]
    paths += [directory / name for directory in directories for name in Manifest(directory).entries]
    return set(filter(None, map(_identify_file, paths)))


def _check_not_input(path: Path, input_ids: set[tuple[int, int]]) -> None:
    if _identify_file(path) in input_ids:
        raise InputError("the output would replace an input", path)


def check_writable(path: PathLike, *, is_directory: bool = False) -> None:
    """Raise InputError unless `path` can be written as a regular file, or as a directory."""
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError, NotADirectoryError:
        pass
    except OSError as error:
        raise InputError(f"cannot write: {error.strerror}", path) from None
    else:
        file_type = "directory" if stat.S_ISDIR(mode) else "file" if stat.S_ISREG(mode) else "device or pipe"
        if file_type != ("directory" if is_directory else "file"):
            raise InputError(f"cannot write: it is a {file_type}", path)
        if not os.access(path, os.W_OK):
            raise InputError("cannot write: it is read-only", path)
    target = Path(os.path.realpath(path))
    ancestor = next(filter(os.path.exists, (target, *target.parents) if is_directory else target.parents))
    if not ancestor.is_dir() or not os.access(ancestor, os.W_OK | os.X_OK):
        raise InputError(f"cannot write in {ancestor}", path)


def write_atomically(path_to_text: Mapping[Path, str | bytes], stale_paths: Iterable[Path] = ()) -> None:
    """Write all texts to temporary files, rename those to their paths in order, then delete `stale_paths`."""
    temporary_paths: dict[Path, Path] = {}
    try:
        for path, text in path_to_text.items():
            check_writable(path)
            target = Path(os.path.realpath(path))
            target.parent.mkdir(parents=True, exist_ok=True)
            temporary = temporary_paths[path] = target.with_name(f".tmp-{os.urandom(8).hex()}")
            temporary.write_bytes(text.encode() if isinstance(text, str) else text)
            if target.exists():
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
        for path, temporary in temporary_paths.items():
            temporary.replace(os.path.realpath(path))
        for path in stale_paths:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write: {error.strerror}", path) from None
    finally:
        for temporary in temporary_paths.values():
            temporary.unlink(missing_ok=True)
