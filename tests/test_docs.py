import ast
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import strips_learn
from strips_learn.cli import main

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("*/README.md")])
MANUAL_PAGES = [page for page in PAGES if page.name != "CHANGELOG.md"]


def get_page_id(page):
    return str(page.relative_to(ROOT))


def find_python_blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


def find_code_spans(page):
    return re.findall(r"`([^`\n]+)`", page.read_text())


def test_api_example_runs(capsys):
    exec(find_python_blocks(ROOT / "docs/api.md")[0], {})
    assert re.fullmatch(r"8 parameters; \d+ steps\n", capsys.readouterr().out)


def test_every_command_and_export_is_documented():
    first_words = {span.split()[0] for span in find_code_spans(ROOT / "docs/commands.md")}
    assert set(main.list_commands(None)) <= first_words
    identifiers = set(re.findall(r"\w+", " ".join(find_code_spans(ROOT / "docs/api.md"))))
    assert set(strips_learn.__all__) <= identifiers
    assert all(getattr(strips_learn, name) for name in strips_learn.__all__)


def test_every_documented_exception_is_exported():
    table = (ROOT / "docs/api.md").read_text().partition("| Exception |")[2].partition("\n\n")[0]
    names = re.findall(r"^\| `(\w+)`", table, re.MULTILINE)
    assert names and all(issubclass(getattr(strips_learn, name), Exception) for name in names)


@pytest.mark.parametrize("page", MANUAL_PAGES, ids=get_page_id)
def test_documented_names_can_be_imported(page):
    names = re.findall(r"\bstrips_learn(?:\.\w+)+", page.read_text())
    for code in find_python_blocks(page):
        imports = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.ImportFrom)]
        names += [f"{node.module}.{alias.name}" for node in imports for alias in node.names]
    assert all(pkgutil.resolve_name(name) is not None for name in names)


@pytest.mark.parametrize("page", MANUAL_PAGES, ids=get_page_id)
def test_documented_keyword_arguments_exist(page):
    for span in find_code_spans(page):
        if (call := re.fullmatch(r"(\w+)\((.*)\)", span)) and call[1] in strips_learn.__all__:
            keywords = re.findall(r"(\w+)=", re.sub(r"\(.*?\)", "", call[2]))
            assert set(keywords) <= inspect.signature(getattr(strips_learn, call[1])).parameters.keys(), span


@pytest.mark.parametrize("page", PAGES, ids=get_page_id)
def test_links_resolve_to_files_and_headings(page):
    for file_name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file_name or page.name)
        assert target.exists(), file_name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
