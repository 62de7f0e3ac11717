"""The languages that file names mention, and the code pages in which each was written."""

import re
from collections.abc import Sequence

# Under their code pages: a language's code, and then its other codes and names.
_TABLE = {
    "cp1252": """af afr afrikaans, ca cat catalan català, da dan danish dansk,
        de ger deu german deutsch, es spa spanish español espanol castellano latino,
        eu baq eus basque, fi fin finnish suomi, fr fre fra french français francais,
        ga gle irish, gl glg galician, id ind indonesian, is ice isl icelandic,
        it ita italian italiano, ms may msa malay, nl dut nld dutch nederlands,
        no nb nn nor nob nno norwegian norsk bokmal, sv swe swedish svenska,
        pt pb por pob portuguese português portugues brazilian, tl fil tgl filipino tagalog""",
    "cp1250 iso8859_2": """bs bos bosnian, cs cz cze ces czech čeština, hr hrv croatian hrvatski,
        hu hun hungarian magyar, pl pol polish polski, ro rum ron romanian română,
        sk slo slk slovak, sl slv slovenian slovene, sq alb sqi albanian""",
    "cp1250 cp1251": "sr srp scc serbian srpski",
    "cp1251 koi8_r": """be bel belarusian, bg bul bulgarian, mk mac mkd macedonian,
        ru rus russian русский, uk ukr ukrainian українська""",
    "cp1253": "el gre ell greek ελληνικά",
    "cp1254": "tr tur turkish türkçe",
    "cp1255": "he iw heb hebrew, yi yid yiddish",
    "cp1256": "ar ara arabic, fa per fas persian farsi, ur urd urdu",
    "cp1257": "et est estonian, lt lit lithuanian, lv lav latvian",
    "cp1258": "vi vie vietnamese",
    "cp874": "th tha thai",
    "cp932 euc_jp": "ja jp jpn japanese 日本語",
    "cp949": "ko kor korean 한국어",
    "gb18030 cp950": "zh chi zho chs cht zhs zht cmn yue chinese mandarin cantonese 中文 简体 繁體",
    # English is often the second language of a file, and the others never had a code page.
    "": """en eng english, bn ben bengali, eo epo esperanto, hi hin hindi, hy arm hye armenian,
        ka geo kat georgian, kn kan kannada, ml mal malayalam, mr mar marathi, ne nep nepali,
        pa pan punjabi, sw swa swahili, ta tam tamil, te tel telugu, am amh amharic,
        az aze azerbaijani, cy wel cym welsh, fo fao faroese, gu guj gujarati, kk kaz kazakh,
        km khm khmer, ky kir kyrgyz, lb ltz luxembourgish, lo lao, mt mlt maltese,
        my bur mya burmese, st sot sesotho""",
}
_ENTRIES = [(pages, entry.split()) for pages, row in _TABLE.items() for entry in row.split(",")]
_CODES = {name: names[0] for _, names in _ENTRIES for name in names}
_PAGES = {names[0]: pages.split() for pages, names in _ENTRIES}


def tag_words(tags: str) -> list[str]:
    """The words and numbers in part of a file's name, in lower case."""
    return re.findall(r"[^\W_]+", tags.casefold())


def language_in(words: Sequence[str]) -> str:
    """The code of the first language that `words` name, or ""."""
    codes = [_CODES[word] for word in words if word in _CODES]
    # Beside another language, "hi" means "for the hearing impaired".
    codes.sort(key=lambda code: code == "hi")
    return codes[0] if codes else ""


def code_pages(language: str) -> list[str]:
    """Those that the language with this code was written in, or none if it could be any."""
    return _PAGES.get(language, [])
