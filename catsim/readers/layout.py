"""The usual headings of users' files, and what a user can say where those do not serve."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from catsim.errors import CatsimError, suggestion

_PEOPLE = ("person", "examinee", "candidate", "student", "respondent", "subject", "participant")
PERSON = ("id", *(f"{word}id" for word in _PEOPLE[1:] + _PEOPLE[:1]), *_PEOPLE, "name", "entry")
ITEM = ("item", "itemid", "itemname", "itemno", "itemcode", "question", "questionid", "statement")
SET = ("stid", "set", "setid", "stimulus", "stimulusid", "passage", "passageid", "testlet", "testletid")
SCORE = ("score", "resp", "itemscore", "scored", "correct", "iscorrect", "points", "scoredresponse")
OPTION = ("response", "answer", "rating", "value")  # a score, unless another column is
_ATTEMPTS = ("attempt", "sitting", "administration", "occasion", "retake", "retest", "testevent", "wave")
ATTEMPT = tuple(word + ending for word in _ATTEMPTS for ending in ("", "no", "nr", "num", "number", "id"))
DATE = ("date", "testdate", "examdate", "admindate", "datetaken", "timestamp", "datetime")
STARTS = ("startedat", "startdate", "starttime", "started", "finishedat", "completedat", "submittedat", "enddate")
CHOICE = ("option", "choice", "chosen", "selected", "optionchosen", "selectedoption", "responseoption", "rawresponse")
KEY = ("key", "keys", "answerkey", "correctanswer", "correctanswers", "correctoption", "correctresponse", "correct")
SECONDS = ("", "responsetime", "resptime", "rt", "latency", "duration", "itemtime", "timespent", "timetaken", "time")
ROLES = (
    *("person", "attempt", "date", "item", "score", "option", "seconds", "count"),
    *("match", "theta", "se", "b", "strand"),
)
GROUP = ("group", "groupname", "grade", "gradelevel")
BLANK = "blank"  # as in --omitted blank


@dataclass(frozen=True)
class Layout:
    """What a user can say about a file that its headings do not."""

    columns: Mapping[str, str] = field(default_factory=dict)  # the heading for a role, such as person or score
    group: str | Sequence[str] | None = None  # the heading of the people's groups, or several
    reference: str | None = None  # the group that others are set against; by default the first in sorted order
    missing: Sequence[str] = ()  # codes for "not administered", beside blank, NA and .
    items: Sequence[str] = ()  # names or patterns to keep; with a + before them, beside those found
    drop: Sequence[str] = ()  # names or patterns to leave out
    omitted: Sequence[str] = ()  # codes for "seen and left unanswered", which earns 0; "blank" is an empty cell

    def __post_init__(self) -> None:
        for role in self.columns:
            if role not in ROLES:
                raise CatsimError(f"No column has the role {role}. {suggestion(role, ROLES)}")
        for code in set(self.missing) & set(self.omitted):
            raise CatsimError(f"The code {code} cannot be both --missing and --omitted.")
