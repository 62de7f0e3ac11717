"""The English stop words, which text matching and the parsing of questions both ignore."""

# Words that say nothing of where an answer lies, though they may be rare in speech.
_STOP_WORDS = """a about an and any are as at be been being but by can could did do does for from
had has have he her his how i if in into is it its me my not of on or our s say said says she shown
so t than that the their them then there these they this those to us video was we were what when
where which while who whom why will with would you your mention mentions mentioned speaker subtitle
subtitles appear appears"""


STOP_WORDS = frozenset(_STOP_WORDS.split())
