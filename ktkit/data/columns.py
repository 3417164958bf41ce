"""Which column of a log plays which role."""

from collections.abc import Mapping, Sequence

from ktkit.artifacts.delimited import plain_name
from ktkit.data.answers import REQUIRED
from ktkit.errors import InputError

# Plain names. A role's own name wins; otherwise exactly one synonym may be present.
SYNONYMS = {
    "student": "studentid user userid uid learner learnerid pupil pupilid anonstudentid username",
    "item": "itemid problem problemid question questionid qid exercise exerciseid",
    "skill": "skills skillid skillids skillname kc kcs kcid knowledgecomponent concept concepts conceptid",
    "correct": "iscorrect correctness answeredcorrectly outcome result score",
    "timestamp": "time date datetime starttime answeredat submittedat createdat dateanswered",
    "duration": "durationseconds durationsec durations seconds timetaken timespent",
    "order": "orderid",
    "answer_id": "",
    "group": "",
    "fold": "",
    "hints": "hintcount",
    "attempts": "attemptcount",
}
KNOWN_NAMES = {plain_name(name) for role, words in SYNONYMS.items() for name in (role, *words.split())}


def option_for(role: str) -> str:
    return "--" + role.replace("_", "-")


def _candidates(role: str, columns: Sequence[str]) -> list[str]:
    # In a user's log, "group" is as likely to be a class as answers submitted together.
    if role == "group":
        return []
    own = [column for column in columns if plain_name(column) == plain_name(role)]
    return own or [column for column in columns if plain_name(column) in SYNONYMS[role].split()]


def match_columns(columns: Sequence[str], chosen: Mapping[str, str | None], name: str) -> dict[str, str]:
    """The column for each role. `chosen` holds the user's options, where "" turns a role off."""
    listing = ", ".join(repr(column[:40]) for column in columns[:40]) + (" ..." if len(columns) > 40 else "")
    given = {role: column for role, column in chosen.items() if column is not None}
    if set(REQUIRED) <= set(columns):  # an answer table that ktkit wrote
        given = {"order": "position"} | {role: role for role in ("group", "score") if role in columns} | given

    roles: dict[str, str] = {}
    for role, wanted in given.items():
        if wanted:
            found = [column for column in columns if column == wanted] or [
                column for column in columns if plain_name(column) == plain_name(wanted)
            ]
            if not found:
                raise InputError(f"{name} has no column '{wanted}' for {option_for(role)}. It has {listing}.")
            roles[role] = _only(found, role, name)
    free = [column for column in columns if column not in roles.values()]
    for role in SYNONYMS:
        if role not in given and (found := _candidates(role, free)):
            roles[role] = _only(found, role, name)

    for needed in (["student"], ["correct"], ["item", "skill"]):
        if roles.keys().isdisjoint(needed):
            raise InputError(
                f"{name} has no {' or '.join(map(repr, needed))} column. It has {listing}: name the right one "
                f"with `ktkit preprocess {' or '.join(map(option_for, needed))}`."
            )
    return roles


def _only(found: list[str], role: str, name: str) -> str:
    if len(found) == 1:
        return found[0]
    mend = f"Choose one with {option_for(role)}" if len(set(found)) == len(found) else "Rename one"
    raise InputError(f"{name}: {' and '.join(map(repr, found))} could each be the {role} column. {mend}.")
