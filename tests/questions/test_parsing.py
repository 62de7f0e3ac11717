import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.questions import vocabulary

F = fs.Facet


@pytest.mark.parametrize(
    "text",
    [
        "What colour are the cat's eyes?",
        "What is the man next to the car wearing?",
        "What's at the end of the table?",
        "What is the man in his 30s holding?",
        "What does the first aid kit contain?",
        "a man and a woman talk before a crowd, then leave",
        "Wo ist die Rakete, nachdem sie gestartet ist?",
        "火箭在哪里",
    ],
)
def test_a_simple_question_is_one_facet(text):
    assert fs.Query.parse(text) == fs.Query(text, [text])


@pytest.mark.parametrize(
    ("text", "facet"),
    [
        ("What happens after she says 'cut the rope'?", F("cut the rope", True, "after")),
        ('Before the line "I can\'t go on", what is shown?', F("I can't go on", True, "before")),
        ("He says 'it's the boys' turn'. What next?", F("it's the boys' turn", True, "after")),
        ("what do we see when the narrator says rents have doubled", F("rents have doubled", True)),
        (
            "What follows the scene where a chef cuts onions?",
            F("a chef cuts onions", False, "after"),
        ),
        (
            "A dog jumps into a pool. What happens next?",
            F("A dog jumps into a pool", False, "after"),
        ),
        ("The car crash comes after what?", F("The car crash", False, "before")),
        ("The horse is followed by what?", F("The horse", False, "after")),
        ("the shot just prior to the wedding", F("the wedding", False, "before")),
    ],
)
def test_a_relation_belongs_to_its_anchor(text, facet):
    assert fs.Query.parse(text).facets == (facet,)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("What is shown at 1:13?", (73, 73)),
        ("what is at 0:02:05.5", (125.5, 125.5)),
        ("What happens 45 seconds in?", (45, 45)),
        ("around the two minute mark", (120, 120)),
        ("what's shown a minute and a half in", (90, 90)),
        ("at 1m30s", (90, 90)),
        ("at 3 min 20", (200, 200)),
        ("show me 3:10-3:40", (190, 220)),
        ("from 2 to 3 minutes", (120, 180)),
        ("What happens between minute 2 and minute 3?", (120, 180)),
        ("the 30 seconds after 4:00", (240, 270)),
        ("describe the first 30 seconds", (0, 30)),
        ("what happens in the last minute", (540, 600)),
        ("What is shown 10 seconds before the end?", (590, 590)),
        ("during the third minute", (120, 180)),
        ("six and a quarter minutes in", (375, 375)),
        ("between seconds 100 and 124", (100, 124)),
        ("Show the final half minute.", (570, 600)),
        ("How does the video end?", (600, 600)),
        ("What is the opening shot?", (0, 0)),
        ("What happens in the second half of the video?", (300, 600)),
    ],
)
def test_times(text, seconds):
    (facet,) = fs.Query.parse(text).facets
    np.testing.assert_allclose(facet.seconds(600), seconds, atol=0.01)


@pytest.mark.parametrize(
    "text",
    [
        "Order?\n(a) a red car\n(b) a blue boat\n(c) a tall tree\nA. (a)(b)(c)\nB. (c)(a)(b)",
        "Order: (1)a red car; (2)a blue boat; (3)a tall tree.\n(A) 1->2->3\n(B) 3->2->1",
        "Which is right? A. a red car --> a blue boat --> a tall tree B. a tall tree --> a red car",
        "Order?\nA. First, a red car; then a blue boat; finally a tall tree.\nB. A tall tree.",
        "Order?\nA. a red car, a blue boat, a tall tree\nB. a tall tree, a blue boat, a red car",
        "Which appears first?\n- a red car\n- a blue boat\n- a tall tree",
        "Which comes first: a red car, a blue boat or a tall tree?",
        "Put these in order: a red car, a blue boat and a tall tree.",
        "Do we see a red car, a blue boat, and a tall tree?",
    ],
)
def test_each_listed_thing_is_a_facet(text):
    query = fs.Query.parse(text)
    named = [facet.text for facet in query.facets if facet.weight == 1]
    assert named == ["a red car", "a blue boat", "a tall tree"]
    assert query.names_only_things


def test_options_may_come_apart():
    query = fs.Query.parse("Which is first? a red car a blue boat", ["a red car", "a blue boat"])
    assert [facet.text for facet in query.facets] == ["a red car", "a blue boat"]


def test_a_doubtful_cue_only_adds_a_place():
    thing, time = fs.Query.parse("Who scores as the scoreboard reads 0:45?").facets
    assert time.is_time and "scoreboard" in thing.text and time.weight < thing.weight


def test_overviews_and_counts():
    assert fs.Query.parse("What is this video mainly about?").overview
    assert fs.Query.parse("What happens?").overview
    assert not fs.Query.parse("What is the main dish on the wooden table made of?").overview
    assert fs.Query.parse("How often does the logo appear?").count
    assert not fs.Query.parse("How many apples are there?").count


def test_any_text_parses():
    random = np.random.default_rng(0)
    pieces = [
        *sorted(vocabulary.EMPTY),
        *"'\"?.,:;()-\n①",
        "A.",
        "B.",
        "1:30",
        "5",
        "cat",
        "an",
    ] * 2
    pieces += [*"'\"?.,:", "cat", "minute", "a", "and", "half", "two", "2.5", "to", "\ue000"] * 40
    for _ in range(2000):
        text = "x " + " ".join(random.choice(pieces, random.integers(1, 25)))
        assert 1 <= len(fs.Query.parse(text).facets) <= 12


@pytest.mark.parametrize(
    "facets", ["a cat", [3], [{"txt": "a"}], [{"text": "a", "relation": "on"}]]
)
def test_wrong_facets_are_refused(facets):
    with pytest.raises(fs.FrameselError):
        fs.Query("a question", facets)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("视频在1:13显示了什么", (73, 73)),
        ("0:30到0:50之间", (30, 50)),
        ("Was passiert von 0:30 bis 0:50?", (30, 50)),
        ("what is at 1h30", (5400, 5400)),
        ("what is at 1,000 seconds", (1000, 1000)),
        ("What happens from 1:00 to the end?", (60, 6000)),
        ("from 1:00 onwards", (60, 6000)),
        ("What happens in the last third?", (4000, 6000)),
        ("what is in the first 10 percent", (0, 600)),
    ],
)
def test_a_time_comes_after_the_things(text, seconds):
    last = fs.Query.parse(text).facets[-1]
    assert last.is_time
    np.testing.assert_allclose(last.seconds(6000), seconds, atol=0.01)


@pytest.mark.parametrize(
    "text",
    [
        "a runner at the finish line",
        "the opening ceremony",
        'a 12" pizza and a 6" sub',
        "central park",
    ],
)
def test_a_caption_keeps_its_words(text):
    query = fs.Query.parse(text)
    assert query.facets[0] == F(text) and not query.overview


@pytest.mark.parametrize(
    ("text", "facets"),
    [
        ("What is shown 10 seconds after the cat?", [F("the cat", False, "after")]),
        ("What is the first thing shown after the cat?", [F("the cat", False, "after")]),
        ("Does the cat appear more than once?", [F("the cat")]),
        ("Answer this multiple-choice question. Where is the cat?", [F("Where is the cat")]),
        (
            "What is shown between a cat and a dog?",
            [F("a cat", False, "after"), F("a dog", False, "before")],
        ),
        ("When? A. 0:10 B. the end", [F("0:10", span=(10, 10)), F("the end", position=(1, 1))]),
        ("What is said? A. 'stop it' B. 'go'", [F("stop it", True), F("go", True)]),
        ("A. yes B. no", [F("yes")]),
    ],
)
def test_awkward_questions(text, facets):
    assert list(fs.Query.parse(text).facets) == facets


def test_an_overview_leaves_most_turns_to_what_it_names():
    assert fs.Query.parse("Describe the video in detail.").overview
    assert fs.Query.parse("Where is the main pink wall?").facets[0].weight > 3
