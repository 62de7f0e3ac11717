"""Gives each number one spelling: "forty thousand", "40,000", "40k" and "4万" all become 40000."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from framesel_jax.words import number_words
from framesel_jax.words.number_words import DECADES, Ordinal

_GROUPED = re.compile(r"[1-9]\d{0,2}([,.'\u2019])(?:\d{2,3}\1){0,4}\d{3}(?!\1)(?:[.,](\d+))?")
_DECIMAL = re.compile(r"(\d{1,15})(?:[.,](\d{1,12}))?")
_SUFFIXED = re.compile(r"(\d{1,9})(k|bn)")
_PLAIN = re.compile(r"[\d.,'\u2019]+(?:st|nd|rd|th|s|k|bn)?")
_ENDINGS = {"1": "st", "2": "nd", "3": "rd"}
_SCALES = frozenset(10**power for power in range(2, 13))
# These multiply only after digits, since they are also letters or syllables.
_SHORT_SCALES = {"k": 10**3, "bn": 10**9, "천": 10**3, "만": 10**4, "억": 10**8}
_JOINERS = frozenset(("and", "und", "et", "y", "e", "en", "og", "零", "\u3007"))
# After a number, "second" is the unit of time and not an ordinal, as in "a thirty second ad".
_SECOND = re.compile("se[cg][ou]nd")
_POINTS = frozenset(("point", "komma", "virgule", "coma", "virgola", "vírgula", "点"))


def with_digits(tokens: Sequence[str], language: str) -> list[tuple[int, str]]:
    """Rewrites each number in the `tokens` (words and punctuation) of a text in digits.

    For example, "forty", "thousand" becomes "40000". Each resulting token is returned in a pair,
    after the index of the first original token that it came from. `language` is the two-letter code
    of the text's language, or "" to guess it.
    """
    reader = _Reader(tokens, number_words.values(set(tokens), language))
    return [(place, word) for place, _, word in reader.read()]


def spelled_numbers(tokens: Sequence[str], language: str) -> list[tuple[int, int, str]]:
    """Finds the numbers that are spelled out in the `tokens` (words and punctuation) of a text.

    For each it returns the index of its first token, the index after its last, and the number in
    digits. `language` is the two-letter code of the text's language, or "" to guess it.
    """
    reader = _Reader(tokens, number_words.values(set(tokens), language))
    found = ((start, end, word) for start, end, word in reader.read() if word[:1].isdecimal())
    return [(start, end, digits) for start, end, digits in found if tokens[start].isalpha()]


def parts_of(tokens: Sequence[str], language: str) -> Iterator[tuple[int, str]]:
    """Yields the components of each compound number in a text, so that a search can match them.

    `tokens` are the text's words and punctuation, and each component is paired with its token's
    index. The components are the value of each word or group of digits, and the words that
    multiply, such as "million". So "twenty five" gives "20" and "5". `language` is the two-letter
    code of the text's language, or "" to guess it.
    """
    reader = _Reader(tokens, number_words.values(set(tokens), language))
    for start, end, whole in reader.read():
        for place in range(start, end) if whole[0].isdecimal() else ():
            yield from ((place, part) for part in reader.parts(place) if part != whole)


class _Reader:
    """A parser that finds the numbers in a text and writes them in digits, so that spellings match.

    `tokens` are the text's words and punctuation, and `values` maps each number word to its value.
    A `place` is an index into the tokens. Each parsing method starts at one, and returns what it
    read and the place after it, or None if nothing of its kind is there.
    """

    def __init__(self, tokens: Sequence[str], values: dict[str, int]) -> None:
        self._tokens = [*tokens, "", "", ""]  # The padding lets the methods look ahead.
        self._values = values

    def read(self) -> Iterator[tuple[int, int, str]]:
        """Yields each number of the text in digits, and each other word or mark unchanged.

        Each item holds the index of its first token, the index after its last, and its text. Digits
        that are not one number, such as the version 2.4.1, are split into pieces, and for each
        piece the two indices are equal.
        """
        place = 0
        while token := self._tokens[place]:
            if number := self._number(place):
                yield place, number[1], number[0]
                place = number[1]
                continue
            # Digits that are not one number, such as a version, a date or a list, are split up.
            pieces = re.split(r"[.,'\u2019]", token) if token[0].isdigit() else [token]
            yield from ((place, place + (piece == token), piece) for piece in pieces)
            place += 1

    def parts(self, place: int) -> list[str]:
        """Returns the searchable components of a number's token, the one at index `place`.

        A token in digits gives each group of digits, so "3.12" gives "3" and "12". A number word
        gives its value in digits, and also itself if it multiplies, as "million" does. Any other
        gives none.
        """
        token = self._tokens[place]
        if token not in self._values:
            return re.findall(r"\d+", token) if _PLAIN.fullmatch(token) else []
        alone = self._with_ending(str(self._values[token]), place)
        return [alone, token] if self._scale(place) else [alone]

    def _number(self, place: int) -> tuple[str, int] | None:
        token = self._tokens[place]
        if token[0].isdecimal():
            return self._in_digits(place)
        if token == "half" and self._tokens[place + 1] == "a" and self._scale(place + 2):
            return self._scaled(Decimal("0.5"), place + 2)
        if token not in self._values:
            return None
        digits, end = self._digit_by_digit(place)
        if len(digits) >= 3:
            return digits, end
        whole, end = self._whole([], place)
        longer = not self._is_ordinal(end - 1) and (
            self._year(whole, end) or self._fraction(whole, end)
        )
        digits, end = longer or (_text(whole), end)
        return self._with_ending(digits, end - 1), end

    def _with_ending(self, digits: str, last: int) -> str:
        """Adds a suffix to the number `digits` if it is an ordinal (21st) or a decade (1980s).

        Whether it is one depends on the last word that spelled the number, which is the token at
        index `last`.
        """
        if not self._is_ordinal(last):
            return digits + "s" * (self._tokens[last] in DECADES)
        return digits + ("th" if digits[-2:-1] == "1" else _ENDINGS.get(digits[-1], "th"))

    def _is_ordinal(self, place: int) -> bool:
        return isinstance(self._values.get(self._tokens[place]), Ordinal)

    def _in_digits(self, place: int) -> tuple[str, int] | None:
        token = re.sub(r"\d", lambda digit: str(int(digit[0])), self._tokens[place])
        if suffixed := _SUFFIXED.fullmatch(token):
            return str(int(suffixed[1]) * _SHORT_SCALES[suffixed[2]]), place + 1
        if grouped := _GROUPED.fullmatch(token):
            token = token.replace(grouped[1], "")
        if not _DECIMAL.fullmatch(token):
            return None
        token = token.replace(",", ".")
        if self._scale(place + 1) or self._tokens[place + 1] in _SHORT_SCALES:
            return self._scaled(Decimal(token), place + 1)
        return re.sub(r"\.00$", "", token), place + 1

    def _scaled(self, number: Decimal, place: int) -> tuple[str, int]:
        """Multiplies `number` by any words such as "million" or "k" at token index `place`.

        Returns the result in digits, and the index of the first token that was not read.
        """
        if short := _SHORT_SCALES.get(self._tokens[place]):
            number, place = number * short, place + 1
        total, end = self._whole([number], place) if self._scale(place) else (number, place)
        return _text(total), end

    def _whole(self, parts: list[Decimal], place: int) -> tuple[Decimal, int]:
        """Reads number words from the token at index `place` for as long as they form one number.

        Returns its value, and the index of the first token that was not read. `parts` holds the
        summands that were read so far, largest first. For "two hundred forty thousand" they become
        2, then 200, then 200 + 40, then 240000.
        """
        while True:
            start = place + (bool(parts) and self._joins(parts[-1], place))
            value = self._value(start)
            if value is None or (parts and self._is_closed(start, place)):
                break
            if parts and start == place and self._multiplies(start) and parts[-1] != value:
                kept = [part for part in parts if part > value]
                product = (sum(parts[len(kept) :]) or 1) * Decimal(value)
                if kept and product >= _addend_limit(kept[-1]):
                    break
                parts = [*kept, product]
            elif not parts or self._adds(parts[-1], value, start, place):
                parts = [*parts, Decimal(value)]
            else:
                break
            place = start + 1
        return Decimal(sum(parts)), place

    def _is_closed(self, start: int, place: int) -> bool:
        """Returns whether a spelled-out number ends before the number word that follows it.

        `place` is the index of the token after the number, and `start` is that of the next number
        word, which is one later if a word such as "and" lies between. Only an ordinal may continue
        an ordinal, and a "second" that directly follows any other number is the unit of time.
        """
        if self._is_ordinal(place - 1):  # "The first hundred days", but "vigésimo segundo".
            return not self._is_ordinal(start)
        return start == place and bool(_SECOND.match(self._tokens[start]))

    def _value(self, place: int) -> int | None:
        token = self._tokens[place]
        if token.isdecimal() and len(token) <= 4 and self._scale(place + 1):  # 1万2千
            return int(token)
        return self._values.get(token)

    def _joins(self, last: Decimal, place: int) -> bool:
        """Returns whether the token at index `place` may link two words of one spelled-out number.

        A word such as "and" may. A comma may only in a case like "one thousand, two hundred", where
        `last`, the summand that was read before it, is a multiple of 1000.
        """
        if self._tokens[place] == ",":  # As in "one thousand, two hundred".
            return last % 1000 == 0 and bool(self._scale(place + 2))
        return self._tokens[place] in _JOINERS

    def _multiplies(self, place: int) -> bool:
        is_eighty = self._tokens[place - 1] == "quatre" and self._value(place) == 20
        return bool(self._scale(place)) or self._tokens[place] == "十" or is_eighty

    def _adds(self, last: Decimal, value: int, start: int, place: int) -> bool:
        """Returns whether the next word adds to a spelled-out number, as in "twenty five".

        The word has the given `value`, and is the token at index `start`. `last` is the number's
        latest summand, such as 20, and `place` is the index of the token after that. In general the
        word is added if it fits in the trailing zeros of `last` and does not begin another number.
        """
        if self._tokens[place - 1] in ("soixante", "vingt") and last in (60, 80):
            return 0 < value < 20
        if last < 100 and self._tokens[place] == "and":  # As in "between twenty and five".
            return False
        # In "two hundred and three hundred", the three begins another number.
        following = self._scale(start + 1)
        another = following and following <= last and value * following >= _addend_limit(last)
        return 0 < value < _addend_limit(last) and not another

    def _digit_by_digit(self, place: int) -> tuple[str, int]:
        """Reads words for single digits, as in "four four seven", from token index `place` on.

        Returns the string of digits, which may be empty, and the index of the first token not read.
        """
        digits = ""
        while True:
            value = self._values.get(self._tokens[place], 10)
            if value >= 10 or self._is_ordinal(place):
                return digits, place
            digits += str(value)
            place += 1

    def _year(self, century: Decimal, place: int) -> tuple[str, int] | None:
        """Reads the rest of a spoken year, as in "nineteen eighty-four" or "nineteen oh five".

        `century` is the number that was already read, such as 19, and `place` is the index of the
        token after it. Returns the year in digits and the index after it, or None if the words are
        no year.
        """
        start = place + (self._tokens[place] == "oh")
        if not 11 <= century <= 20 or self._tokens[start] not in self._values:
            return None
        rest, end = self._whole([], start)
        fits = rest < 10 if start > place else 10 <= rest < 100
        return (_text(100 * century + rest), end) if fits else None

    def _fraction(self, whole: Decimal, place: int) -> tuple[str, int] | None:
        """Reads a fraction after the number `whole`: "and a half", or decimals as in "point five".

        `place` is the index of the token after that number. Returns the full number in digits and
        the index after it, or None if no fraction follows.
        """
        if self._tokens[place : place + 3] == ["and", "a", "half"]:
            return self._scaled(whole + Decimal("0.5"), place + 3)
        if self._tokens[place] not in _POINTS:
            return None
        digits, end = self._digit_by_digit(place + 1)
        return self._scaled(Decimal(f"{whole:f}.{digits}"), end) if digits else None

    def _scale(self, place: int) -> int:
        """Returns the value of a multiplier such as "thousand" at token index `place`, else 0."""
        value = self._values.get(self._tokens[place], 0)
        return value if value in _SCALES else 0


def _addend_limit(part: Decimal) -> int:
    """Returns the bound below which a number word may follow `part` and be added to it.

    The bound is set by the trailing zeros of `part`. It is 100 for 300, as in "three hundred
    ninety", and 1 for 7, to which nothing can be added.
    """
    digits = str(int(part))
    return int(10 ** (len(digits) - len(digits.rstrip("0")))) if part else 0


def _text(number: Decimal) -> str:
    return f"{number.normalize():f}"
