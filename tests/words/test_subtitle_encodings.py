"""Bytes become the text that was written."""

# ruff: noqa: RUF001

import pytest

from framesel_jax.support.errors import InputError
from framesel_jax.words.subtitles import Line, as_srt

# A language, its code page, and three lines.
SAMPLES = [
    ("en", "cp1252", "I don’t know.|“Fine,” he said…|We met at the café."),
    ("fr", "cp1252", "Où est la bibliothèque ?|Elle est à côté de l'église.|Ça va très bien."),
    ("de", "cp1252", "Schöne Grüße aus München.|Die Straße ist naß.|Wir müssen früh gehen."),
    ("es", "cp1252", "¿Dónde está el niño?|Mañana iremos a la montaña.|¡Qué día tan bonito!"),
    ("pt", "cp1252", "Não sei onde você está.|As lições são amanhã.|É uma boa situação."),
    ("pl", "cp1250", "Gdzie są moje książki?|Właśnie wróciłem z pracy.|Dziękuję, już późno."),
    ("cs", "cp1250", "Přijď zítra večer.|Máš chuť na čaj?|Děkuji, už musím běžet."),
    ("ru", "cp1251", "Где находится вокзал?|Мы поедем туда завтра утром.|Спасибо за помощь."),
    ("el", "cp1253", "Πού είναι ο σταθμός;|Θα πάμε εκεί αύριο το πρωί.|Ευχαριστώ πολύ."),
    ("ar", "cp1256", "أين محطة القطار؟|سنذهب إلى هناك صباح الغد.|شكرا على المساعدة."),
    ("ja", "cp932", "駅はどこですか。|明日の朝そこへ行きます。|ありがとうございました。"),
    ("zh", "gbk", "火车站在哪里。|我们明天早上去那里。|谢谢你的帮助。"),
    ("zh", "cp950", "火車站在哪裡。|我們明天早上去那裡。|謝謝你的幫助。"),
    ("ko", "cp949", "기차역이 어디에 있습니까?|내일 아침에 거기로 갑니다.|도와주셔서 감사합니다."),
    ("hu", "cp1250", "Hol van a fürdő?|Gyönyörű idő van.|Köszönöm szépen."),
    ("pl", "iso8859_2", "Gdzie są moje książki?|Właśnie wróciłem z pracy.|Dziękuję, już późno."),
    ("tr", "cp1254", "İstasyon nerede?|Yarın sabah gideceğiz.|Teşekkür ederim."),
    ("lt", "cp1257", "Kur yra stotis?|Rytoj važiuosime į miestą.|Ačiū už pagalbą."),
    ("he", "cp1255", "איפה התחנה?|ניסע לשם מחר בבוקר.|תודה רבה."),
    ("ru", "koi8_r", "Где вокзал?|Мы поедем туда завтра.|Спасибо."),
]


def lines_of(sample, repeats=1):
    texts = sample.split("|") * repeats
    return [Line(3 * n, 3 * n + 2, text) for n, text in enumerate(texts)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("repeats", [1, 200])
def test_unicode(read, caplog, encoding, repeats):
    for _, _, sample in SAMPLES:
        lines = lines_of(sample, repeats)
        assert read(as_srt(lines).encode(encoding)) == lines
    assert not caplog.messages


@pytest.mark.parametrize(
    "text",
    ["é", "où", "♪ ♪", "😀🎉", "我", "네", "Ừ, được ạ", "नमस्ते", "ខ្ញុំ", "→ ½ °", "charset=latin1 é"],
)
def test_the_shortest_utf8(read, text):
    assert read(as_srt([Line(1, 2, text)])) == [Line(1, 2, text)]


def test_utf8_with_marks_of_direction(read):
    assert read(as_srt([Line(1, 2, "\u202bשלום\u202c")])) == [Line(1, 2, "שלום")]


@pytest.mark.parametrize(("language", "encoding", "sample"), SAMPLES)
@pytest.mark.parametrize("repeats", [1, 200])
def test_a_code_page_is_found_and_named(read, caplog, language, encoding, sample, repeats):
    lines = lines_of(sample, repeats)
    assert read(as_srt(lines).encode(encoding)) == lines
    (message,) = caplog.messages
    assert "save it as UTF-8" in message


def test_one_accent_in_a_long_file(read):
    lines = lines_of("Hello there.|Good morning.", 1000)
    lines[777] = lines[777]._replace(text="Voilà, señor.")
    assert read(as_srt(lines).encode("cp1252")) == lines


def test_a_bad_byte_is_named_as_a_cause(read, caplog):
    text = as_srt(lines_of("Где находится вокзал", 50))
    for data in (text.encode()[:-3], text.encode() + b"it\x92s", text.encode("utf-16")[:-1]):
        caplog.clear()
        try:
            read(data)
            (message,) = caplog.messages
        except InputError as error:
            message = str(error)
        assert "stray byte" in message and "middle of a character" in message
