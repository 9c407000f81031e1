"""The manifest of an output directory: which files strips-learn wrote there, with their SHA-256 digests."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

MANIFEST_FILE = ".strips-learn.json"
FORMAT_VERSION = 1
RESULT_FORMAT = "strips-learn result"
RESULT_FILE, DOMAIN_FILE = "result.json", "domain.pddl"
PLAN_FILE, PATH_FILE, RULES_FILE, GOAL_FILE = "plan.txt", "path.csv", "rules.txt", "nearest-goal.problem.pddl"
SOLUTION_FILES = (PLAN_FILE, PATH_FILE, RULES_FILE, GOAL_FILE)
MODEL_COMMANDS = ("learn-domain", "solve", "rename")
DOMAIN_DEPENDENT_COMMANDS = (*MODEL_COMMANDS, "generate", "verify")
MAX_WRITE_INTERVAL_SECONDS = 1.0
"""Files of one run are modified at most this long after its result.json."""


class ManifestEntry(NamedTuple):
    command: str
    digests: list[str]
    """The latest digest, then that of the replaced file, which remains if the writing process is killed."""


class Manifest:
    """The results in `directory`. Without a readable manifest file, they follow from its result.json."""

    def __init__(self, directory: Path):
        self.directory, self.path = directory, directory / MANIFEST_FILE
        self.entries: dict[str, ManifestEntry] = {}
        for load_entries in (self._load_manifest, self._load_result):
            with suppress(OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
                # A name with a directory part could cause the deletion of a file elsewhere.
                self.entries = {
                    name: entry
                    for name, entry in load_entries().items()
                    if Path(name).name == name and (directory / name).is_file()
                }
                break

    def _load_manifest(self) -> dict[str, ManifestEntry]:
        records = json.loads(self.path.read_bytes())["files"]
        return {
            name: ManifestEntry(record["command"], list(record["digests"]))
            for name, record in records.items()
        }

    def _load_result(self) -> dict[str, ManifestEntry]:
        result_path = self.directory / RESULT_FILE
        result: dict[str, Any] = json.loads(result_path.read_bytes()) if result_path.is_file() else {}
        if result["format"] != RESULT_FORMAT:
            return {}
        digests = {instance["file"]: _hash_text(instance["problem"]) for instance in result["instances"]}
        digests |= {DOMAIN_FILE: _hash_text(result["domain"]), RESULT_FILE: _hash_file(result_path)}
        if "stages" in result:  # Written by `solve`, whose other files result.json does not contain.
            max_time = result_path.stat().st_mtime + MAX_WRITE_INTERVAL_SECONDS
            for path in map(self.directory.joinpath, SOLUTION_FILES):
                is_possible = path.name != RULES_FILE or "learning rules" in result["stages"]
                if is_possible and path.is_file() and path.stat().st_mtime <= max_time:
                    digests[path.name] = _hash_file(path)
        command = "solve" if "stages" in result else "learn-domain"
        return {name: ManifestEntry(command, [digest]) for name, digest in digests.items()}

    def is_unmodified(self, name: str) -> bool:
        return name in self.entries and _hash_file(self.directory / name) in self.entries[name].digests

    def find_stale_names(self, name_to_text: Mapping[str, str], command: str) -> list[str]:
        """Return the unmodified results that belong to a model or domain that `name_to_text` replaces."""
        stale_commands: tuple[str, ...] = MODEL_COMMANDS if command in MODEL_COMMANDS else ()
        domain_text = name_to_text.get(DOMAIN_FILE) if DOMAIN_FILE in self.entries else None
        if domain_text and not has_content(self.directory / DOMAIN_FILE, domain_text):
            stale_commands = DOMAIN_DEPENDENT_COMMANDS
        return [
            name
            for name, entry in self.entries.items()
            if entry.command in stale_commands and name not in name_to_text and self.is_unmodified(name)
        ]

    def record_file(self, name: str, text: str | bytes, command: str) -> None:
        """Add the file that is about to be written."""
        digests = [_hash_text(text)]
        if entry := self.entries.get(name):
            previous_digest = _hash_file(self.directory / name)
            if previous_digest in entry.digests and previous_digest not in digests:
                digests.append(previous_digest)
        self.entries[name] = ManifestEntry(command, digests)

    def format_json(self) -> str:
        files = {name: entry._asdict() for name, entry in sorted(self.entries.items())}
        return json.dumps({"format_version": FORMAT_VERSION, "files": files}, indent=1) + "\n"


def has_content(path: Path, text: str) -> bool:
    return _hash_file(path) == _hash_text(text)


def _hash_text(text: str | bytes) -> str:
    return hashlib.sha256(text.encode() if isinstance(text, str) else text).hexdigest()


def _hash_file(path: Path) -> str:
    """Return the digest of a file, or "" if it cannot be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""
