"""The names of the built-in channels of a `Timeline`. Each is [N]."""

# How well a frame matches the question: by its picture, by what is said, by what is written.
PICTURES, SPEECH, TEXT = "pictures", "speech", "text"
# A dual encoder's raw cosine between the frame and the question.
COSINE = "cosine"
# A number that frames which show the same picture share, and 1 where that picture stays up.
PICTURE_ID, HELD = "picture", "held"
# A number that rises at each cut, and 1 where a frame has the scores of one that only resembles it.
SHOT, BORROWED = "shot", "borrowed"
# The number, from 1, of the labelled scene that a frame lies in, or 0. Only the oracle is given it.
LABELLED = "labelled"
