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
    """Returns the `tokens` as pairs of an index and a token, with each number as one in digits.

    A number that spans several tokens gets the index of its first.
    """
    reader = _Reader(tokens, number_words.values(set(tokens), language))
    return [(place, word) for place, _, word in reader.read()]


def spelled_numbers(tokens: Sequence[str], language: str) -> list[tuple[int, int, str]]:
    """Returns the start, the end and the digits of each number that `tokens` spell in words.

    The start and the end are indices of tokens, and the end is exclusive.
    """
    reader = _Reader(tokens, number_words.values(set(tokens), language))
    found = ((start, end, word) for start, end, word in reader.read() if word[:1].isdecimal())
    return [(start, end, digits) for start, end, digits in found if tokens[start].isalpha()]


def parts_of(tokens: Sequence[str], language: str) -> Iterator[tuple[int, str]]:
    """Yields the parts of the numbers that `with_digits` rewrites, each with its token's index.

    The parts are the value of each word or group of digits, and the words that multiply, such as
    "million".
    """
    reader = _Reader(tokens, number_words.values(set(tokens), language))
    for start, end, whole in reader.read():
        for place in range(start, end) if whole[0].isdecimal() else ():
            yield from ((place, part) for part in reader.parts(place) if part != whole)


class _Reader:
    """A parser of the numbers in a list of tokens, given the `values` of the number words.

    A `place` is an index into the tokens. Each parsing method starts at one, and returns what it
    read and the place after it, or None if nothing of its kind is there.
    """

    def __init__(self, tokens: Sequence[str], values: dict[str, int]) -> None:
        self._tokens = [*tokens, "", "", ""]  # The padding lets the methods look ahead.
        self._values = values

    def read(self) -> Iterator[tuple[int, int, str]]:
        """Yields the start, the exclusive end and the text of each number and each other word.

        Where a token such as 2.4.1 is split up, each piece has an end equal to its start.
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
        """Returns the parts that the token at `place` contributes to a number. See `parts_of`."""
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
        """Adds the suffix of 21st or 1980s, if the word at `last` is an ordinal or a decade."""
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
        """Multiplies `number` by any words such as "million" or "k" that follow at `place`."""
        if short := _SHORT_SCALES.get(self._tokens[place]):
            number, place = number * short, place + 1
        total, end = self._whole([number], place) if self._scale(place) else (number, place)
        return _text(total), end

    def _whole(self, parts: list[Decimal], place: int) -> tuple[Decimal, int]:
        """Reads number words for as long as they continue one number, and returns its value.

        `parts` holds the summands so far, largest first. For "two hundred forty thousand" they
        become 2, then 200, then 200 + 40, then 240000.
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
        """Returns whether the number that ends at `place` cannot take the word at `start`."""
        if self._is_ordinal(place - 1):  # "The first hundred days", but "vigésimo segundo".
            return not self._is_ordinal(start)
        return start == place and bool(_SECOND.match(self._tokens[start]))

    def _value(self, place: int) -> int | None:
        token = self._tokens[place]
        if token.isdecimal() and len(token) <= 4 and self._scale(place + 1):  # 1万2千
            return int(token)
        return self._values.get(token)

    def _joins(self, last: Decimal, place: int) -> bool:
        """Returns whether the token at `place`, such as "and", may link `last` to a next part."""
        if self._tokens[place] == ",":  # As in "one thousand, two hundred".
            return last % 1000 == 0 and bool(self._scale(place + 2))
        return self._tokens[place] in _JOINERS

    def _multiplies(self, place: int) -> bool:
        is_eighty = self._tokens[place - 1] == "quatre" and self._value(place) == 20
        return bool(self._scale(place)) or self._tokens[place] == "十" or is_eighty

    def _adds(self, last: Decimal, value: int, start: int, place: int) -> bool:
        """Returns whether the `value` at `start` adds to the part `last`, which ends at `place`."""
        if self._tokens[place - 1] in ("soixante", "vingt") and last in (60, 80):
            return 0 < value < 20
        if last < 100 and self._tokens[place] == "and":  # As in "between twenty and five".
            return False
        # In "two hundred and three hundred", the three begins another number.
        following = self._scale(start + 1)
        another = following and following <= last and value * following >= _addend_limit(last)
        return 0 < value < _addend_limit(last) and not another

    def _digit_by_digit(self, place: int) -> tuple[str, int]:
        """Reads words for single digits, as in "four four seven", into a string of digits."""
        digits = ""
        while True:
            value = self._values.get(self._tokens[place], 10)
            if value >= 10 or self._is_ordinal(place):
                return digits, place
            digits += str(value)
            place += 1

    def _year(self, century: Decimal, place: int) -> tuple[str, int] | None:
        """Reads the rest of a year, as in "nineteen eighty-four" and "nineteen oh five"."""
        start = place + (self._tokens[place] == "oh")
        if not 11 <= century <= 20 or self._tokens[start] not in self._values:
            return None
        rest, end = self._whole([], start)
        fits = rest < 10 if start > place else 10 <= rest < 100
        return (_text(100 * century + rest), end) if fits else None

    def _fraction(self, whole: Decimal, place: int) -> tuple[str, int] | None:
        """Reads what may follow a `whole` number: "and a half", or decimals as in "point five"."""
        if self._tokens[place : place + 3] == ["and", "a", "half"]:
            return self._scaled(whole + Decimal("0.5"), place + 3)
        if self._tokens[place] not in _POINTS:
            return None
        digits, end = self._digit_by_digit(place + 1)
        return self._scaled(Decimal(f"{whole:f}.{digits}"), end) if digits else None

    def _scale(self, place: int) -> int:
        """Returns the value of a word that multiplies, such as "thousand", or 0 for any other."""
        value = self._values.get(self._tokens[place], 0)
        return value if value in _SCALES else 0


def _addend_limit(part: Decimal) -> int:
    """Returns the exclusive limit on what may be added to `part`: 100 for 300, and 1 for 7."""
    digits = str(int(part))
    return int(10 ** (len(digits) - len(digits.rstrip("0")))) if part else 0


def _text(number: Decimal) -> str:
    return f"{number.normalize():f}"
