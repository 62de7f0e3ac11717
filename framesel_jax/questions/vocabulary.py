"""The English words that give a question its structure, such as "which", "after" and "while".

Any other word is a content word: it names something to look for.
"""

import re

from framesel_jax.words.stop_words import STOP_WORDS


def _any_of(pattern: str) -> re.Pattern[str]:
    alternatives = "|".join(line.strip() for line in pattern.strip().splitlines())
    return re.compile(rf"\b(?:{alternatives})\b", re.IGNORECASE)


def _set_of(words: str) -> frozenset[str]:
    return frozenset(words.split())


ASKING = _set_of("what whats which who whom whose where when why how")
AUXILIARIES = _set_of("""is are was were do does did can could would will has have had should isnt
arent doesnt""")
COMMANDS = _set_of("""tell describe explain find show list order put sort arrange rank compare count
give identify name summarize summarise sequence pick select choose check provide write""")
_GRAMMAR = """here itself one ones u him around up out off over nor whether no never none neither am
d ll all both each either every some other others else more most much many only just right very
really exactly directly immediately straight roughly approximately approx shortly also too even ever
again such same following given listed below above according based please pls plz ok okay hey
thanks"""
# Words about the video, the asking and the answering, as opposed to what is in the picture.
_TALK = """videos vid clip clips footage film movie recording scene scenes shot shots segment
segments part parts bit bits section sections frame frames screen onscreen camera picture moment
moments point time times thing things something anything everything stuff content contents event
events show shows showing showed see sees seen seeing saw watch visible appeared appearing
appearance appearances happen happens happened happening occur occurs occurred occurring come comes
came coming go goes going went get gets got cut cuts displayed depicted presented featured features
included include includes contain contains tell describe explain identify name list find give gives
look looking looks know need want remember choose select pick option options choice choices
statement statements answer question correct correctly true false accurate best doing done take
takes place next after afterwards afterward before beforehand prior previous previously preceding
precedes precede preceded follows follow followed subsequently subsequent later earlier earliest
latest sooner first second third fourth last finally lastly order ordering sequence sequences
chronological chronologically arrange sort rank put missing absent total number often instances
occurrences caption captions phrase words saying mentioning reads heard hear spoken narrator colour
color colours colors background mark timestamp between during until once compare difference
different versus vs seconds minute minutes provide write description detail details detailed brief
briefly onward onwards"""
# These and the stop words name nothing to look for.
EMPTY = STOP_WORDS | ASKING | AUXILIARIES | _set_of(_GRAMMAR) | _set_of(_TALK)

# These words say that the answer lies after, or before, the thing that is named next. If nothing is
# named next, they refer to the thing that was named last.
AFTER = _any_of(r"""
    after(?:wards?)?|(?<!the\ )following|follow(?:s|ed)?(?:\ by)?|subsequent(?:ly)?
    next(?!\ (?:to|door))|then|later|(?<!than\ )(?<!only\ )(?<!just\ )(?<!\bat\ )once(?=\ \w)
    (?:moves?|cuts?|switch(?:es)?)\ (?:on\ )?to(?=\W*$)
    (?<=\ the\ )following(?=\ (?:shot|scene|clip)\b)
""")
BEFORE = _any_of(r"""
    before(?:hand)?|prior(?:\ to)?|preced(?:es?|ing|ed)(?:\ by)?|previous(?:ly)?|earlier
    (?:leads?|leading|led)\ (?:up\ to|into)|ahead\ of|back\ (?:one|a)\ (?:shot|scene|clip)
""")
# Words at which one clause ends and the next begins.
CLAUSE_BREAKS = _any_of(r"""
    when(?:ever)?|while|during|until|versus|vs|compared\ (?:to|with)
    and(?=\ (?:what|which|who|where|how|is|are|does|do)\b)
    (?:scenes?|parts?|shots?|clips?|moments?|bits?|segments?|points?|one)\ (?:where|in\ which)
""")
# Words that show a question to be about several things, which commas and "or" then separate.
LISTING = _any_of(r"""
    order|sequence|chronological(?:ly)?|arrange|sort|rank|both|neither|either|all\ (?:of|three|four)
    (?:comes?|came|appears?|appeared|happens?|happened|shown|seen|occurs?|up|plays?)\ (?:first|last)
    earlier|earliest|latest|sooner|later|which\ of|which\ one|compared?|comparing|differen(?:ce|t)
    in\ common|same|missing|absent|never|not\ (?:shown|appear|seen|in\ the)|versus|vs
    (?:before|after)\ or\ (?:before|after)|and\ (?:what|which|who|where|how)|changed?\ between
""")
# Words that ask for every occurrence of something.
COUNTING = _any_of(r"""
    how\ many\ (?:\w+\ )?(?:times|scenes|clips|shots|segments|occasions|instances|occurrences)
    how\ (?:often|frequently)|number\ of\ (?:\w+\ )?(?:times|scenes|clips|instances|occurrences)
    (?:every|each)\ time|all\ (?:the\ )?(?:times|moments|places)|count|more\ than\ once|twice
    re(?:cur|appear|peat)\w*|(?:comes?|coming|came)\ back|appearances|occurrences
""")
# Words that ask about the video as a whole.
OVERVIEW = _any_of(r"""
    main(?:ly)?|primar(?:y|ily)|overall|central|core|general(?:ly)?|mostly|whole|entire|throughout
    summar\w+|synopsis|overview|gist|recap|tl;?dr|themes?|topics?|genres?
    plot|storyline|story|subject
    purpose|intent\w*|message|moral|tone|mood|atmosphere|title|style|setting|protagonists?|audience
    (?:type|kind|sort|category)\ of\ (?:th\w+\ )?(?:video|film|movie|footage|program\w*|show)
    (?:about|regarding)(?=\W*$)|focus\w*|convey\w*
    (?:environment|background)\ (?:of|in)\ th\w+\ video
    highlights|(?:key|major|important)\ (?:events|moments|points|scenes|steps)
    (?:describe|narrate|(?:description|caption)\ (?:of|for))(?=\ th\w+\ (?:video|clip|film|footage))
""")
# "Between" in time, as in "what happens between X and Y", as opposed to standing between them.
BETWEEN = re.compile(
    r"\b(shown|happen\w*|comes?|occurs?|appears?|see|seen|scenes?|shots?)(?: in)? between\b"
    r"(.{1,300}?)\band\b",
    re.IGNORECASE,
)
# Words that mark a sentence as an instruction about the form of the answer.
INSTRUCTION = _any_of(r"multiple.choice|option's\ letter|(?:only|with)\ the\ letter|best\ answer")
SAYING = _any_of(r"says?|said|saying|hear|heard|words|phrase")
SEEING = _any_of(r"appear\w*|shown|seen|see|visible")
_WORD = re.compile(r"[^\W\d_①-⑳]+")


def words(text: str) -> list[str]:
    """Returns the words of `text` in lower case, without digits or punctuation."""
    return _WORD.findall(text.lower())


def naming(text: str) -> list[str]:
    """Returns the content words of `text`: those that name something to look for.

    A lone Latin letter is left out, since it is an option's label.
    """
    return [w for w in words(text) if w not in EMPTY and not (len(w) == 1 and w.isascii())]
