"""What `train` and `predict` say about mastery."""

from collections.abc import Mapping
from typing import Any

from ktkit.cli.terminal import Terminal
from ktkit.wording import count


def say_signal(terminal: Terminal, figures: Mapping[str, Any]) -> None:
    if (share := figures["particular_share"]) is None:
        terminal.say(
            f"Mastery was fitted to {count(figures['later_attempts'], 'later first attempt')} on practised skills. "
            "Too few students came back to a skill to tell how much is particular to a student and a skill."
        )
    else:
        terminal.say(
            f"Of the lasting differences between students on a skill, {share:.0%} are particular to the student and "
            f"the skill, and {1 - share:.0%} are general ability."
        )


def say_verdicts(terminal: Terminal, summary: Mapping[str, Any]) -> None:
    counts = summary["verdicts"]
    terminal.say(
        f"Verdicts on the skills that students practised: {counts['mastered']:,} mastered, "
        f"{counts['not mastered']:,} not mastered, {counts['unsure']:,} unsure."
    )
    if "mastery" in summary:
        say_signal(terminal, summary["mastery"])
