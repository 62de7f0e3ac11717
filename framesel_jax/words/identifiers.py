"""Finds identifiers such as ZX-4471, get_user or parseConfig, which must be matched whole."""

import re

_NAME = re.compile(r"[A-Za-z0-9]+(?:[-_./:]+[A-Za-z0-9]+)*")
# Any of these makes a name an identifier rather than an ordinary word.
_IDENTIFIER_SIGNS = re.compile(
    r"""_ | ::                  # get_user, std::move
    | [a-z]{2}[A-Z]             # parseConfig
    | [A-Z]{5}                  # ENOENT
    | [a-z]{2}\.[a-z]{2}        # setup.cfg
    | [A-Za-z][-./]?\d          # ZX-4471, 3f9a
    | \d{4}(?<!19\d\d)(?<!20\d\d) | \d{5} | \d\.\d+\.\d  # 4471 and 2.4.1, but not a year
    """,
    re.VERBOSE,
)
SHORTEST = 4


def identifiers(query: str) -> list[re.Pattern[str]]:
    """Returns a regular expression that finds each code-like name that occurs in `query`.

    Such identifiers, like ZX-4471, get_user or parseConfig, must be matched whole. The expressions
    ignore case, and allow for the spaces and punctuation that OCR or transcription adds or loses.
    """
    if query.isupper():  # If everything is in capitals, they do not mark an identifier.
        query = query.lower()
    names = [
        name
        for name in _NAME.findall(query)
        if len(name) >= SHORTEST and _IDENTIFIER_SIGNS.search(name)
    ]
    spaced = (r"[-_./: ]{0,2}".join(filter(str.isalnum, name)) for name in dict.fromkeys(names))
    return [re.compile(rf"(?<![a-z0-9]){each}(?![a-z0-9])", re.IGNORECASE) for each in spaced]
