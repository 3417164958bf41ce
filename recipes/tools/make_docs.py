"""Write the generated parts of the manual: the references of commands, API and files, and the tables of docs/results/.

A table stands between `<!-- table: FILE [DIGITS] -->` and `<!-- end -->`. With --check, nothing is written.
"""

import argparse
import re
import sys
from pathlib import Path

import pandas as pd
from typer.main import get_command

import ktkit
from ktkit.artifacts.schemas.base import Schema
from ktkit.artifacts.schemas.registry import SCHEMAS
from ktkit.cli import app
from ktkit.evaluation.rendering import to_markdown
from ktkit.models.registry import MODELS

DOCS = Path(__file__).parents[2] / "docs"
TABLE = re.compile(r"(<!-- table: (\S+) ?(\d)? -->\n).*?(<!-- end -->)", re.DOTALL)
FILES = re.compile(r"(?<=<!-- files -->\n).*?(?=<!-- end -->)", re.DOTALL)
ACRONYMS = re.compile(r"\b(auc|rmse|qwk|f1|ece)\b")
PROPER = {*MODELS, *pd.read_csv(DOCS / "results" / "auc.csv").columns[1:]}
# Columns that are not scores, with their headings and formats.
MEASURES = {
    "train": ("Training", ",.0f"),
    "predict": ("Prediction", ",.0f"),
    "memory": ("GB", ".2f"),
    "epoch": ("Whole epoch", ",.0f"),
    "epoch_ratio": ("Over an epoch", ".1f"),
    "longest": ("Steps at most", ".0f"),
    "train_ratio": ("Times faster", ".2f"),
    "predict_ratio": ("In prediction", ".1f"),
    "memory_ratio": ("Times smaller", ".1f"),
    "published_auc": ("Published AUC", ".3f"),
    "published_rmse": ("Published RMSE", ".3f"),
    "seconds_ratio": ("Times faster", ".0f"),
    "seconds": ("Seconds", ",.0f"),
    "effect": ("Effect", "+.4f"),
}


def render(path: Path, digits: str | None) -> str:
    table, columns = pd.read_csv(path).dropna(axis=1, how="all"), {}
    if "command" in table:
        figures = table["seconds"].map("{:.1f}".format) + table["gigabytes"].map(" ({:.1f})".format, "ignore").fillna(
            ""
        )
        wide = table.assign(figures=figures).pivot(index="command", columns="input", values="figures")
        table = wide.loc[table["command"].unique(), table["input"].unique()].reset_index()
    for name, column in table.items():
        words = ACRONYMS.sub(lambda found: found[0].upper(), name.replace("_", " "))
        usual = {"f": f".{digits or 4}f", "i": ","}.get(column.dtype.kind, "")
        heading, style = MEASURES.get(
            name, (words if name in PROPER or "," in name else words[0].upper() + words[1:], usual)
        )
        if name.endswith("_low"):
            style = "+" * name.startswith("effect") + usual
            ends = table[[name, name.replace("_low", "_high")]].dropna().map(f"{{:{style}}}".format)
            columns["95% interval"] = ends.agg(" to ".join, axis=1)
        elif not name.endswith("_high"):
            columns[heading] = column.dropna().map(f"{{:{style}}}".format)
    return to_markdown(pd.DataFrame(columns, table.index).fillna(""))


def command_reference() -> str:
    group = get_command(app)
    top = group.context_class(group, info_name="ktkit", terminal_width=110, **group.context_settings)
    pages = ["# Commands\n\nGenerated from `ktkit COMMAND --help` by `recipes/tools/make_docs.py`.\n"]
    for name, command in group.commands.items():
        pages.append(f"## {name}\n\n```text\n{command.context_class(command, top, name).get_help()}\n```\n")
    return "\n".join(pages)


def api_reference() -> str:
    """The site's generator fills in each name from its signature and docstring."""
    names = [name for name in ktkit.__all__ if name not in ("testing", "__version__")]
    kinds = {
        "Functions": [*filter(str.islower, names), "testing.check_model"],
        "Classes": [*(name for name in names if not name.islower()), "testing.Trial"],
    }
    pages = [
        "# API reference\n\nEvery public name, with its signature and docstring. They show on the built site, or with "
        "`help(ktkit.NAME)`.\n[The Python API](api.md) is the introduction.\n"
    ]
    for kind, own in kinds.items():
        pages += [f"## {kind}\n", *(f"::: ktkit.{name}\n" for name in own)]
    return "\n".join(pages)


def file_reference() -> str:
    def columns(schema: Schema) -> str:
        names = (f"**`{name}`**" if name in schema.required else f"`{name}`" for name in schema.columns)
        return ", ".join(names) + (f"; {schema.others}" if schema.others else "")

    tables = sorted((schema for schema in SCHEMAS.values() if schema.row), key=lambda schema: schema.kind)
    rows = (f"| {schema.kind} | `{schema.command}` | {schema.row} | {columns(schema)} |\n" for schema in tables)
    return "| File | From | One row per | Columns |\n|---|---|---|---|\n" + "".join(rows)


def pages() -> dict[Path, str]:
    def fill(found: re.Match) -> str:
        return f"{found[1]}\n{render(DOCS / 'results' / found[2], found[3])}\n{found[4]}"

    written = {path: TABLE.sub(fill, path.read_text("utf-8")) for path in DOCS.glob("*.md")}
    written[DOCS / "files.md"] = FILES.sub(lambda _: f"\n{file_reference()}\n", written[DOCS / "files.md"])
    return written | {DOCS / "commands.md": command_reference(), DOCS / "api-reference.md": api_reference()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    checks = parser.parse_args().check
    stale = {path: text for path, text in pages().items() if not path.exists() or path.read_text("utf-8") != text}
    if checks and stale:
        sys.exit(f"Out of date: {', '.join(path.name for path in stale)}. Run python -m recipes.tools.make_docs.")
    for path, text in stale.items():
        path.write_text(text, "utf-8")
