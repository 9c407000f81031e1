import os
import re
import shutil
import subprocess
from dataclasses import replace
from html import unescape

import pytest
from known_models import build_known_model, write_model

from strips_learn.api.models import report
from strips_learn.errors import InputError
from strips_learn.formats.plans import format_action
from strips_learn.reports.graph_drawing import MAX_NODES
from strips_learn.verification.goal_inference import add_goals

MODEL = add_goals(build_known_model("delivery(2,2,1)", "delivery(1,3,2)"))
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
MARKUP = '</script><b id="markup">&"'


def add_markup(model):
    instances = [
        replace(
            item, graph=replace(item.graph, name=MARKUP, nodes=tuple(MARKUP + n for n in item.graph.nodes))
        )
        for item in model.instances
    ]
    return replace(model, instances=tuple(instances), labels=dict.fromkeys(model.labels, MARKUP))


def test_page_draws_every_node_and_edge_and_loads_nothing():
    page = report(MODEL)
    assert page.count('<g class="node') == 20 + 45
    assert page.count('<g class="edge') == sum(len(item.graph.edges) for item in MODEL.instances)
    assert "exactly one (agent-at _) holds" in page and "<td>drop, pick</td>" in page
    assert not re.search(r"https?:|src=|@import", page)
    assert report(MODEL) == page


def test_large_graph_is_drawn_in_part():
    page = report(build_known_model("gripper(6,2,2)"))
    assert page.count('<g class="node') == MAX_NODES and "nearest to the initial one" in page


def test_command_shows_rules(cli, tmp_path):
    write_model(MODEL, tmp_path / "model")
    (tmp_path / "rules.txt").write_text(
        '(:policy (:booleans (free "b_nullary(hand-empty)"))'
        " (:rule (:conditions (:c_b_pos free)) (:effects (:e_b_neg free))))"
    )
    cli("report", "model", "--rules", "rules.txt", "--out", "report.html")
    assert "¬free" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_report_cannot_replace_a_file_of_the_model(tmp_path):
    with pytest.raises(InputError, match=r"\.html"):
        report(MODEL, out=tmp_path / "result.json")


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_click_on_a_node_shows_its_state_and_names_stay_text(tmp_path):
    clicks = """<script>
        document.querySelectorAll("nav button")[1].click();
        const shown = document.querySelector(".graph:not([hidden])");
        shown.querySelector('[data-node="7"]').dispatchEvent(new MouseEvent("click"));
        document.title = [
            shown.querySelector("h3").textContent.trim(),
            shown.querySelector(".state").textContent.trim(),
            document.querySelectorAll("#markup").length,
        ].join("|");
    </script>"""
    page = tmp_path / "report.html"
    page.write_text(report(add_markup(MODEL)) + clicks, encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [BROWSER, *flags, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", page.as_uri()]
    document = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    state = " ".join(sorted(map(format_action, MODEL.instances[1].states[7])))
    assert unescape(re.search("<title>(.*?)</title>", document)[1]) == f"Node {MARKUP}7|{state}|0"
