"""Speech is heard on whichever track or channel, and in whichever language."""

import shutil
import subprocess

import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.pipeline.evidence.speech import Speech
from framesel_jax.words import spoken_languages, voices
from tests.helpers import GALLERY
from tests.make_clips import ffmpeg

pytest.importorskip("faster_whisper")
pytestmark = pytest.mark.skipif(
    not (shutil.which("espeak-ng") and shutil.which("ffmpeg")), reason="needs espeak-ng and ffmpeg"
)

SENTENCES = [
    ("en", "My brother bought a yellow bicycle and rode it to the station."),
    ("en", "We are cooking dinner for the whole family."),
    ("es", "Mi hermano compró una bicicleta amarilla en el mercado. Hoy hace mucho frío."),
]


def video(folder, graph, codec="aac"):
    """Its sound tracks are the outputs of a filter `graph` on the sentences [0], [1] and [2]."""
    inputs = []
    for number, (voice, text) in enumerate(SENTENCES):
        inputs += ["-i", path := folder / f"{number}.wav"]
        subprocess.run(["espeak-ng", "-v", voice, "-s", "140", "-w", path, text], check=True)
    inputs.append("-f lavfi -i color=size=64x64:rate=5:duration=16")
    ffmpeg(*inputs, f"-filter_complex {graph} -map 3 -c:a {codec}", path := folder / "a.mov")
    return fs.Video(path)


def heard(source):
    """The text of each transcript."""
    found = Speech("openai/whisper-base").transcripts(source, None, (0, 16), lambda *_: None)
    return [(each.language, " ".join(line.text for line in each.lines)) for each in found]


@pytest.mark.parametrize(
    ("graph", "codec", "tracks"),
    [
        ("sine=duration=9;[0]anull", "aac", [1]),
        ("[0]pan=16c|c11=c0", "pcm_s16le", [0]),
        ("[0]volume=0.002", "pcm_s16le", [0]),
        ("[0][1]join=2:stereo", "aac", [0, 0]),
        ("[0]asplit[a][b];[a]anull;[b]adelay=40,pan=5.1|c0=0.3*c0|c2=c0", "aac", [0]),
        ("[0]asplit[a][b];[a]apad=pad_dur=2;[1]atrim=0:1.6[n];[b][n]concat=2:0:1", "aac", [0, 1]),
    ],
    ids=["second track", "twelfth channel", "quiet", "two voices", "copies", "narrator"],
)
def test_each_voice_is_found_once(tmp_path, graph, codec, tracks):
    sounds = [np.hstack(list(each)) for each in video(tmp_path, graph, codec).sound_tracks()]
    sounds = [sound[:, : min(each.shape[1] for each in sounds)] for sound in sounds]
    assert [track for track, _, _ in voices.distinct_speech(sounds)] == tracks


def test_an_inverted_channel_and_a_second_track_are_heard(tmp_path):
    graph = "[0]adelay=2000,pan=stereo|c0=c0|c1=-1*c0;[1]adelay=2000"
    (_, first), (_, second) = heard(video(tmp_path, graph))
    assert first.count("yellow bicycle") == 1 and "cooking dinner" in second


def test_a_change_of_language_is_not_translated(tmp_path):
    texts = dict(heard(video(tmp_path, "[0][2][1]concat=3:0:1")))
    assert "yellow bicycle" in texts["en"] and "cooking dinner" in texts["en"]
    assert "hermano" in texts["es"] and "market" not in texts["en"]


def test_a_doubtful_utterance_keeps_its_neighbours_language():
    first = np.array([0.9, 0.3, 0.9, 0.02, 0.9])
    assert spoken_languages.viterbi_languages(np.log([first, 1 - first]).T) == [0, 0, 0, 1, 0]


def test_sound_without_subtitles_gets_a_hint_and_silence_a_warning(tiny, tmp_path, capsys, caplog):
    source = video(tmp_path, "sine=duration=9")
    fs.select_frames(source, "a cat", 1, scorer=tiny)
    assert capsys.readouterr().err.count("--speech") == 1
    fs.select_frames(source, "a cat", 1, scorer=tiny, subtitles="none")
    fs.select_frames(source, "a cat", 1, scorer=tiny, speech=True)
    fs.select_frames(GALLERY, "a cat", 1, scorer=tiny, sampling=fs.Sampling(end=5))
    assert "--speech" not in capsys.readouterr().err
    assert caplog.text.count("no speech was heard") == 1
