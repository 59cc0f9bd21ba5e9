"""What a cell says of a trial's result, in the words and marks that labs use."""

import re
import unicodedata
from enum import IntEnum

from simreal_ros.records.table.cells import BLANKS


class Result(IntEnum):
    """Where a row has several columns of results, the highest of these counts."""

    UNKNOWN = 0  # a word that is not understood
    BLANK = 1
    IN_DOUBT = 2  # such as 'error', which may be the robot's failure or the recording's
    SUCCESS = 3
    FAILURE = 4
    VOID = 5  # the trial was cut short or not seen, whatever else the row says


def _words(text: str) -> frozenset[str]:
    return frozenset(word.replace("_", " ") for word in text.split())


_TICKS = _words("✓ ✔ ☑ ✅ √")
# These answer the heading, so under 'failed' they mean the opposite. A spreadsheet writes TRUE and
# FALSE in its own language.
_YES = _TICKS | _words("1 100% true t yes y on wahr vrai verdadero vero ja oui")
_BALLOTS = _words("✗ ✘ ✕ ✖ ❌ ☒")
_NO = _BALLOTS | _words("0 0% false f no n off falsch faux falso nein non ☐")
SUCCESS_WORDS = _words("success succeeded succeed successful pass passed hit")
FAILURE_WORDS = _words("failure failed fail unsuccessful miss missed")
_CROSSES = _words("x \N{MULTIPLICATION SIGN}")
_MEANINGS = {
    **dict.fromkeys(BLANKS, Result.BLANK),
    **dict.fromkeys(_YES | SUCCESS_WORDS | _words("ok s p"), Result.SUCCESS),
    **dict.fromkeys(
        _NO
        | FAILURE_WORDS
        | _words("nok not_ok timeout time_out timed_out collision collided dropped fell stuck")
        | _words("short long overshoot undershoot"),
        Result.FAILURE,
    ),
    **dict.fromkeys(_words("error err exception crash crashed unknown unsure ?"), Result.IN_DOUBT),
    **dict.fromkeys(
        _words("aborted abort interrupted cancelled canceled skipped skip not_run")
        | _words("void invalid lost disturbed unmeasured"),
        Result.VOID,
    ),
}


def plain(cell: str) -> str:
    """Without case, padding or wrapping: 'Timed-out.' is 'timed out', and '[ True]' is 'true'."""
    text = unicodedata.normalize("NFKC", cell).lower().replace("\N{VARIATION SELECTOR-16}", "")
    text = re.sub(r"(?<=\w)[\s_-]+(?=[a-z])", " ", text.strip(" \t[]'").rstrip(".!"))
    return re.sub(r"^([01]|100)([.,]0+)?(e[+-]?0+)?(?=%?$)", r"\1", text)


def meaning(cell: str) -> Result:
    return _MEANINGS.get(plain(cell), Result.UNKNOWN)


def is_yes_or_no(cell: str) -> bool:
    return plain(cell) in _YES or plain(cell) in _NO


def of_column(cells: list[str], inverted: bool = False) -> list[Result]:
    """The meanings of a column's distinct cells. An ``inverted`` one says whether a trial failed.

    An x is a no only beside ticks: on its own, it may be a tick. So may a ✗ under 'failed'.
    """
    words = list(map(plain, cells))
    yes, no = _YES, _NO - _BALLOTS if inverted else _NO
    no |= _CROSSES | _BALLOTS if _TICKS.intersection(words) else set()
    if inverted:
        meanings = dict.fromkeys(yes, Result.FAILURE) | dict.fromkeys(no, Result.SUCCESS)
        meanings |= {word: one for word, one in _MEANINGS.items() if not is_decided(one)}
    else:
        meanings = _MEANINGS | dict.fromkeys(no, Result.FAILURE)
    return [meanings.get(word, Result.UNKNOWN) for word in words]


def is_decided(result: Result) -> bool:
    return result in (Result.SUCCESS, Result.FAILURE)
