"""A file that names other files is refused before they are looked for."""

import os
import shutil
import struct

import pytest

import framesel_jax as fs
from framesel_jax.support.errors import VideoError
from tests.make_clips import ffmpeg

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")

PICTURES = "-f lavfi -i testsrc=size=176x144:rate=25:duration=0.4"
LIVE = "#EXTM3U\n#EXT-X-TARGETDURATION:600\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:1,\npart.ts\n"
DASH = """<?xml version="1.0"?><MPD profiles="urn:mpeg:dash:profile:isoff-on-demand:2011"><Period>
<AdaptationSet mimeType="video/mp4"><Representation><BaseURL>part.ts</BaseURL></Representation>
</AdaptationSet></Period></MPD>"""
# Each one's name, its content, and the file that it leads to.
LISTS = [
    ("live.m3u8", LIVE, "part.ts"),
    ("ended.m3u8", LIVE + "#EXT-X-ENDLIST\n", "part.ts"),
    ("live.mp4", LIVE, "part.ts"),
    ("master.m3u8", "#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\npart.m3u8\n", "part.m3u8"),
    ("list.ffconcat", "ffconcat version 1.0\nfile part.ts\n", "part.ts"),
    ("list.mkv", "ffconcat version 1.0\nfile part.ts\n", "part.ts"),
    ("dash.mpd", DASH, "part.ts"),
    ("film.idx", "# VobSub index file, v7\nid: en, index: 0\n", "film.sub"),
    ("frame%d.png", "pictures", "frame1.png"),
]


def refusal(video):
    with pytest.raises(VideoError) as caught:
        fs.Video(video)
    return str(caught.value)


@pytest.mark.parametrize(("name", "content", "named"), LISTS, ids=[row[0] for row in LISTS])
def test_a_list_of_files_is_refused_alike_whether_they_exist(tmp_path, name, content, named):
    (path := tmp_path / name).write_text(content)
    absent = refusal(path)
    assert "is not a video" in absent and "is not a video" in refusal(content.encode())
    ffmpeg(PICTURES, "-f mpegts", tmp_path / named)
    assert refusal(path) == absent
    if hasattr(os, "mkfifo"):  # Opening it would never return.
        (tmp_path / named).unlink()
        os.mkfifo(tmp_path / named)
        assert refusal(path) == absent


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.m3u", "a.mp4\n"), ("a.mpd", DASH), ("a.mp4", LIVE), ("a.txt", "file 'a.mp4'\n" * 99)],
    ids=["m3u", "dash", "hls", "concat"],
)
def test_a_list_is_called_one(tmp_path, name, content):
    (path := tmp_path / name).write_text(content)
    assert "it is a playlist or a list of files" in refusal(path)


def test_a_quicktime_track_in_another_file_is_not_read(tmp_path):
    ffmpeg(PICTURES, "-c:v mpeg4", whole := tmp_path / "whole.mov")
    data, target = bytearray(whole.read_bytes()), b"disk:folder:part.mov"
    record = bytearray(150) + struct.pack(">hh", 2, len(target)) + target + b"\xff\xff\0\0"
    record[10:15], record[130:134] = b"\4disk", struct.pack(">hh", 1, 1)
    alias = struct.pack(">I4sI", 12 + len(record), b"alis", 0) + record
    own = data.rindex(b"url ") - 4
    data[own : own + 12] = alias
    for box in (b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref"):
        at = data.rindex(box) - 4
        struct.pack_into(">I", data, at, struct.unpack_from(">I", data, at)[0] + len(alias) - 12)
    (path := tmp_path / "reference.mov").write_bytes(data)
    absent = refusal(path)
    whole.rename(tmp_path / "part.mov")
    assert refusal(path) == absent


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("3gp", "-c:v h263"),
        ("apng", ""),
        ("dv", "-s 720x576 -pix_fmt yuv420p"),
        ("gxf", "-s 720x576"),
        ("h261", ""),
        ("ivf", ""),
        ("m2v", ""),
        ("m4v", "-c:v mpeg4 -f m4v"),
        ("mjpeg", "-f mpjpeg"),
        ("mxf", ""),
        ("nut", ""),
        ("rm", ""),
        ("swf", ""),
        ("vob", ""),
        ("wtv", ""),
        ("y4m", "-pix_fmt yuv420p"),
    ],
)
def test_rare_containers_open(tmp_path, suffix, options):
    ffmpeg(PICTURES, options, path := tmp_path / f"a.{suffix}")
    assert len(fs.Video(path)) == 10
