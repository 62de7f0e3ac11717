"""Recognises the language that a subtitle file's name mentions."""

import re
from collections.abc import Sequence

# Each language's code, and then its other codes and names.
_LANGUAGES = """af afr afrikaans, am amh amharic, ar ara arabic, az aze azerbaijani,
be bel belarusian, bg bul bulgarian, bn ben bengali, bs bos bosnian, ca cat catalan català,
cs cz cze ces czech čeština, cy wel cym welsh, da dan danish dansk,
de ger deu german deutsch, el gre ell greek ελληνικά, en eng english, eo epo esperanto,
es spa spanish español espanol castellano latino, et est estonian, eu baq eus basque,
fa per fas persian farsi, fi fin finnish suomi, fo fao faroese,
fr fre fra french français francais, ga gle irish, gl glg galician, gu guj gujarati,
he iw heb hebrew, hi hin hindi, hr hrv croatian hrvatski, hu hun hungarian magyar,
hy arm hye armenian, id ind indonesian, is ice isl icelandic, it ita italian italiano,
ja jp jpn japanese 日本語, ka geo kat georgian, kk kaz kazakh, km khm khmer, kn kan kannada,
ko kor korean 한국어, ky kir kyrgyz, lb ltz luxembourgish, lo lao, lt lit lithuanian,
lv lav latvian, mk mac mkd macedonian, ml mal malayalam, mr mar marathi, ms may msa malay,
mt mlt maltese, my bur mya burmese, ne nep nepali, nl dut nld dutch nederlands,
no nb nn nor nob nno norwegian norsk bokmal, pa pan punjabi, pl pol polish polski,
pt pb por pob portuguese português portugues brazilian, ro rum ron romanian română,
ru rus russian русский, sk slo slk slovak, sl slv slovenian slovene, sq alb sqi albanian,
sr srp scc serbian srpski, st sot sesotho, sv swe swedish svenska, sw swa swahili,
ta tam tamil, te tel telugu, th tha thai, tl fil tgl filipino tagalog,
tr tur turkish türkçe, uk ukr ukrainian українська, ur urd urdu, vi vie vietnamese,
yi yid yiddish, zh chi zho chs cht zhs zht cmn yue chinese mandarin cantonese 中文 简体 繁體"""
_CODES = {name: entry.split()[0] for entry in _LANGUAGES.split(",") for name in entry.split()}


def tag_words(tags: str) -> list[str]:
    """Splits `tags`, a piece of a subtitle file's name, into lower-case words and numbers.

    The piece is typically what the name adds to the video's name, such as ".en.forced".
    """
    return re.findall(r"[^\W_]+", tags.casefold())


def language_in(words: Sequence[str]) -> str:
    """Returns the two-letter code of the first language that `words` name, or "" if none does."""
    codes = [_CODES[word] for word in words if word in _CODES]
    # Beside another language, "hi" means "for the hearing impaired".
    codes.sort(key=lambda code: code == "hi")
    return codes[0] if codes else ""
