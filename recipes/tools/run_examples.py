"""Run the manual's examples, and write what they print into its pages.

A page is run if it holds `<!-- examples -->`. Names in that comment are files to copy in first, from the repository or
from KTKIT_DATA. Then its blocks are taken in order: one with `title="NAME"` is saved as that file, and in a `console`
block each `$` line is run. Output is rewritten only if it differs by more than timings and last digits.
"""

import argparse
import difflib
import io
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from typer.testing import CliRunner

from ktkit.cli import app

ROOT = Path(__file__).parents[2]
MARK = re.compile(r"<!-- examples(.*?)-->")
BLOCK = re.compile(r'^(```(\w+)(?: title="(.+?)")?\n)(.*?)^```', re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
SECONDS = re.compile(r"\b\d+ s\b")
DECIMAL = re.compile(r"([-+]?\d+\.\d+(?:e[-+]\d+)?)")


def run(command: str) -> str:
    """What a terminal would show, less progress. Python and ktkit run in this process, to be imported once."""
    program, *arguments = shlex.split(command.replace("\\\n", ""))
    if program == "ktkit":
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        problems = [line for line in result.stderr.splitlines(True) if line.startswith(("Warning:", "Error:"))]
        printed = "".join(problems) + result.stdout
    elif program == "python":
        with redirect_stdout(io.StringIO()) as stream:
            runpy.run_path(*arguments, run_name="__main__")
        printed = stream.getvalue()
    else:
        printed = subprocess.run(command, shell=True, check=True, capture_output=True, encoding="utf-8").stdout
    return "".join(f"{line.rstrip()}\n" for line in printed.strip("\n").splitlines())


def is_alike(shown: str, printed: str) -> bool:
    first, second = (DECIMAL.split(" ".join(SECONDS.sub("", text).split())) for text in (shown, printed))
    return first[::2] == second[::2] and all(map(_is_close, first[1::2], second[1::2], strict=True))


def _is_close(shown: str, printed: str) -> bool:
    """Processors round differently, and a network's training magnifies that. A p-value, of three digits, moves most."""
    return abs(float(shown) - float(printed)) <= (0.003 if len(shown.partition(".")[2]) > 3 else 0.03)


def refreshed(text: str) -> str:
    """The page, once its examples have run in the current folder."""

    def replay(found: re.Match) -> str:
        printed = run(found[1])
        return found[0] if is_alike(found[2], printed) else f"$ {found[1]}\n{printed}"

    def take(block: re.Match) -> str:
        opening, language, title, body = block.groups()
        if title:
            Path(title).write_text(body, "utf-8")
        return f"{opening}{COMMAND.sub(replay, body)}```" if language == "console" else block[0]

    return BLOCK.sub(take, text)


def bring_files(names: list[str]) -> bool:
    """Empty the current folder, and copy these into it. False if one is real data that is not at hand."""
    for path in Path().iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    for name in names:
        source = ROOT / name
        if name.startswith("$KTKIT_DATA/") and not (source := Path(os.path.expandvars(name))).exists():
            return False
        shutil.copyfile(source, source.name)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, help="By default, all.")
    parser.add_argument("--check", action="store_true", help="Write nothing, and fail if a page would change.")
    options = parser.parse_args()
    pages, stale = [page.resolve() for page in options.pages] or sorted(ROOT.glob("docs/**/*.md")), []
    if "KTKIT_DATA" in os.environ:
        os.environ["KTKIT_DATA"] = str(Path(os.environ["KTKIT_DATA"]).resolve())
    # One folder serves all pages, because worker processes stay in the one where they began.
    with TemporaryDirectory() as folder, chdir(folder):
        for page in pages:
            if not (mark := MARK.search(text := page.read_text("utf-8"))):
                continue
            if not bring_files(mark[1].split()):
                print(f"{page.name} is not run: KTKIT_DATA lacks its log.")
            elif (new := refreshed(text)) != text:
                stale.append(page.name)
                sys.stdout.writelines(difflib.unified_diff(text.splitlines(True), new.splitlines(True), page.name, n=1))
                if not options.check:
                    page.write_text(new, "utf-8")
    if stale and options.check:
        sys.exit(f"Out of date: {', '.join(stale)}. Run python -m recipes.tools.run_examples.")


if __name__ == "__main__":
    main()
