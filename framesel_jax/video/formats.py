"""The formats that FFmpeg may read: those whose demuxer opens no file but the one it is given.

FFmpeg recognises a format by its content, and checks this list before it reads the header. So a
playlist, a manifest or a numbered sequence is never followed, and nor is a format added later.
"""

import re

_CONTAINERS = """apng asf avi dhav dv flv gif gxf hxvs ifv iv8 ivf ivr jpegxl_anim kux live_flv
lmlm4 lvf lxf matroska mov mpeg mpegts mpjpeg mtv mv mxf mxg nc nsv nut nuv ogg pmp pva r3d rm
sdr2 smjpeg swf ty vividas vivo webp_anim wtv yuv4mpegpipe"""
_RAW_STREAMS = """apv av1 avs2 avs3 cavsvideo cine dirac dnxhd evc h261 h263 h264 hevc ingenient
ipu m4v mjpeg mjpeg_2000 mpegvideo obu ser vc1 vc1test vvc"""
_GAMES = """4xm anm argo_brp avs bethsoftvid bfi bink bmv c93 cdg cdxl dfa dsicin dxa ea film_cpk
filmstrip flic gdv hnm idcin iff ipmovie jv mgsts mm mods moflex msnwctcp mvi paf pdv psxstr rl2
roq rpl sga siff simbiosis_imx smk smush thp tiertexseq tmv usm vmd wc3movie wsvqa xmv yop"""
# These two groups are opened only so that the error message can say what the file is.
_SOUND = "aac ac3 aiff amr ape au caf dts eac3 flac mp3 w64 wav wv"
_NOT_VIDEO = "bmp_pipe jpeg_pipe png_pipe tiff_pipe tty webp_pipe"

# The suffixes and first lines of playlists. They only choose the wording of the error message.
LIST_SUFFIXES = (".m3u", ".m3u8", ".mpd", ".pls", ".xspf", ".ffconcat")
LIST_OPENING = re.compile(rb"#EXTM3U|<MPD\b|^ffconcat |^file \S|^\[playlist\]", re.MULTILINE)
NOT_VIDEO = frozenset(_NOT_VIDEO.split())
SELF_CONTAINED = ",".join(f"{_CONTAINERS} {_RAW_STREAMS} {_GAMES} {_SOUND} {_NOT_VIDEO}".split())


VIDEO_SUFFIXES = (
    *(".mp4", ".mkv", ".webm", ".mov", ".avi", ".m4v", ".ts", ".flv", ".mpg", ".wmv"),
    *(".mpeg", ".m2ts", ".mts", ".ogv", ".3gp", ".vob", ".mxf"),
)
