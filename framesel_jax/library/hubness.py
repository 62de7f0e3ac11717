"""Corrects for hubness, by which some frames have a high cosine to almost any text.

A fixed set of everyday captions shows which frames those are, and by how much.
"""

import numpy as np

from framesel_jax.encoders.scorer import PretrainedScorer

# These captions were written by a model.
CAPTIONS = """a man is talking to the camera; a woman is talking to the camera; two people are
having a conversation; a group of people are standing together; a crowd cheers in a stadium; a news
anchor reads the news in a studio; a reporter is interviewing someone; a politician gives a speech;
people are on a talk show; a teacher gives a lecture; a slide with text is shown; a logo and a title
appear on the screen; someone is using a computer program; a person shows a phone and its features;
someone is playing a video game; a character runs through a video game world; cartoon characters are
talking; an animated animal is moving around; a scene from an anime; a scene from a movie; a trailer
for an action film; a man and a woman in a television show; people are fighting; a band is playing
on a stage; a woman is singing a song; a man is singing in a music video; children sing in a talent
show; people are dancing; someone plays an instrument; a person is cooking in a kitchen; ingredients
are mixed in a bowl; food is frying in a pan; someone is eating a meal; a dish is served on a plate;
a woman is putting on makeup; models walk down a runway; someone is styling hair; a person makes
something by hand; someone is playing with toys; a person repairs a machine; someone does a science
experiment; a man is reviewing a car; a car is driving down a road; vehicles are racing on a track;
an aircraft flies in the sky; a boat is on the water; people are playing football; players are
playing basketball; two athletes compete in a match; a person is exercising in a gym; highlights of
a sports game; a dog is playing; a cat is in a room; wild animals in nature; fish are swimming
underwater; a baby is laughing; children are playing outside; a family at home; people are walking
down a street; a view of a city and its buildings; a landscape with mountains and trees; people are
at a beach; a view of planets in space; soldiers and police with weapons; a doctor talks about
health; people are working in an office; a slideshow of photographs; an advertisement for a product;
people are laughing at something funny; a person is sitting in a room"""
# A frame's correction is SHARE of the amount by which its mean cosine to its NEAREST closest
# captions exceeds the model's WEAK_BELOW_COSINE.
SHARE, NEAREST = 0.5, 2


def handicaps(model: PretrainedScorer, features: np.ndarray) -> np.ndarray:
    """Returns a penalty [n] for each frame that has a high cosine to almost any text.

    A search subtracts it from the frame's cosine to the query. `features` [n, D] are the frames'
    embeddings by `model`. The penalty grows with a frame's cosine to the closest of a fixed set of
    everyday captions, and is about 0 for a typical frame.
    """
    captions = [" ".join(each.split()) for each in CAPTIONS.split(";")]
    cosines = features @ np.concatenate(model.encode_queries(captions)).T
    nearest = np.sort(cosines)[:, -NEAREST:].mean(axis=1)
    return np.asarray(SHARE * (nearest - model.architecture.family.WEAK_BELOW_COSINE), np.float32)
