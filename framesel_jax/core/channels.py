"""The names of the built-in channels of a `Timeline`. A channel has one value for each frame."""

# How well each frame matches the question: by its picture, by the speech at that time, and by the
# text on the screen.
PICTURES, SPEECH, TEXT = "pictures", "speech", "text"
# A dual encoder's raw cosine between the frame and the question.
COSINE = "cosine"
# PICTURE_ID is equal for frames that show the same picture. HELD is 1 where that picture stays on
# the screen unchanged, as a slide does.
PICTURE_ID, HELD = "picture", "held"
# SHOT is a number that rises at each cut. BORROWED is 1 where a frame was not encoded, and has the
# scores of a representative frame that only resembles it.
SHOT, BORROWED = "shot", "borrowed"
# The number, from 1, of the labelled evidence scene that a frame lies in, or 0 outside all of them.
# Only the oracle selector is given this channel.
LABELLED = "labelled"
# A whole number that is the same at every frame, and differs from one question to the next. A
# selector that draws at random folds it into its seed, so that each question gets its own draw.
DRAW = "draw"
