import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def parse_transcript(page):
    """Each command of the page's console blocks, with the output that is shown for it."""
    for block in re.findall(r"```console\n(.*?)```", page, re.DOTALL):
        for entry in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
            command, _, shown = entry.partition("\n")
            yield command, shown


def is_excerpt(shown, output):
    pattern = "".join(
        r"(?:.*\n)*" if line == "..." else re.escape(f"{line}\n") for line in shown.splitlines()
    )
    return re.fullmatch(pattern, output) is not None


def test_commands_print_what_the_tutorial_shows(tmp_path):
    (tmp_path / "docs").mkdir()
    shutil.copy(DOCS / "city.py", tmp_path / "docs")
    python = shlex.quote(sys.executable)
    programs = f'python() {{ command {python} "$@"; }}; strips-learn() {{ python -m strips_learn "$@"; }}'
    steps = list(parse_transcript((DOCS / "tutorial.md").read_text(encoding="utf-8")))
    assert len(steps) > 10
    for command, shown in steps:
        if "gymnasium:" in command and not find_spec("gymnasium"):
            continue
        result = subprocess.run(
            ["bash", "-c", f"{programs}; {command}"],
            cwd=tmp_path,
            env={**os.environ, "PYTHONUTF8": "1"},
            capture_output=True,
            encoding="utf-8",
            timeout=600,
        )
        assert result.returncode == 0, f"{command}\n{result.stderr}"
        assert is_excerpt(shown, result.stdout), f"{command}\n{result.stdout}"
