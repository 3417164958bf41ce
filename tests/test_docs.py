"""The commands and programs that the manual shows, and its links."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import ktkit
from ktkit.models.registry import MODELS
from recipes.tools.run_examples import is_alike
from tests.support.reports import page_data

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)


def test_the_examples_print_what_the_pages_show():
    subprocess.run([sys.executable, "-m", "recipes.tools.run_examples", "--check"], cwd=ROOT, check=True)


def test_only_timings_and_last_digits_may_differ():
    shown = "irt  0.7590  p 0.134 on 186 students in 3 s"
    assert is_alike(shown, "irt 0.7601 p 0.150 on 186 students in 12 s")
    for old, new in [("0.7590", "0.7690"), ("0.134", "0.034"), ("186", "185"), ("irt", "bkt"), (" p 0.134", "")]:
        assert not is_alike(shown, shown.replace(old, new))


def test_every_page_is_in_the_sites_menu_and_every_model_has_a_reference():
    menu = (ROOT / "zensical.toml").read_text("utf-8")
    assert not [page for page in ROOT.glob("docs/**/*.md") if f'"{page.relative_to(ROOT / "docs")}"' not in menu]
    references = (ROOT / "docs" / "references.md").read_text("utf-8")
    assert not [name for name in MODELS if f"`{name}`" not in references]
    assert f"\nversion: {ktkit.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


def test_the_commands_of_the_readme_run_in_order(run, answers):
    ktkit.write_table(answers.drop(columns=["position", "fold"]), "log.csv")
    lines = [line for block in blocks("README.md", "sh") for line in block.splitlines() if line.startswith("ktkit ")]
    assert len(lines) >= 3
    for line in lines:
        run(*shlex.split(line, comments=True)[1:])
    assert len(page_data()["cells"])


def test_the_example_log_is_read(run):
    Path("log.csv").write_text(
        next(block for block in blocks("docs/getting-started.md", "text") if "student," in block)
    )
    assert ktkit.preprocess("log.csv")["skills"].list.len().tolist() == [1, 2]


def test_the_programs_of_the_api_page_run(run, answers):
    ktkit.write_table(answers.drop(columns=["position", "fold"]), "log.csv")
    exec("\n".join(blocks("docs/api.md", "python")), {})
    assert Path("guidance.csv").stat().st_size
    assert "Model comparison" in Path("report.html").read_text("utf-8")


def test_the_network_of_the_manual_is_the_recipes_and_runs():
    network, *uses = blocks("docs/adding-a-model.md", "python")
    assert network in (ROOT / "recipes" / "own_network.py").read_text("utf-8")
    exec("\n".join([network, *uses]), {"__name__": "manual"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
