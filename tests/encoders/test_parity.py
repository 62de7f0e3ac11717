"""Each port against its transformers class, from checkpoints that PyTorch saved."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers

import framesel_jax as fs
from framesel_jax.encoders import families
from tests import random_models
from tests.helpers import GALLERY

# With one token to a byte, the last runs past the tiny models' window of 48.
QUERIES = ["a cat", "a rather longer question about a rocket", "0123456789" * 7]


def torch_scores(family, model, images, query):
    """[n] scores and [n, D] features, averaging the halves of a query that does not fit."""
    config = model.config
    side, text = (
        config.vision_config.image_size,
        getattr(config, "qformer_config", None) or config.text_config,
    )
    processor = {
        "siglip": transformers.SiglipImageProcessorPil(size={"height": side, "width": side}),
        "clip": transformers.CLIPImageProcessorPil(size={"shortest_edge": side}, crop_size=side),
    }.get(family, transformers.BlipImageProcessorPil(size={"height": side, "width": side}))
    pixels = processor(images=list(images), return_tensors="pt").pixel_values
    fits = len(query) + 2 <= text.max_position_embeddings
    scores = []
    for part in [query] if fits else [query[: len(query) // 2], query[len(query) // 2 :]]:
        ids = random_models.byte_tokenizer().encode(part).ids
        if family == "siglip":
            ids += [random_models.PAD] * (text.max_position_embeddings - len(ids))
        ids = torch.tensor([ids] * len(images))
        inputs = {"pixel_values": pixels, "input_ids": ids}
        if family == "blip2":
            output = model(
                **inputs, attention_mask=torch.ones_like(ids), use_image_text_matching_head=True
            )
            score, features = output.logits_per_image.softmax(-1)[:, 1], output.image_embeds[:, 0]
        elif family == "blip":
            output = model(**inputs)
            score, features = output.itm_score.softmax(-1)[:, 1], output.last_hidden_state[:, 0]
        else:
            output = model(**inputs)
            score, features = output.image_embeds @ output.text_embeds[0], output.image_embeds
        scores.append(score.numpy())
    return np.mean(scores, axis=0), torch.nn.functional.normalize(features).numpy()


def check_parity(family, model, folder, images, queries):
    scorer = fs.load_scorer(folder, "float32", batch_size=2)
    expected = [torch_scores(family, model, images, query) for query in queries]
    scores = np.array([score for score, _ in expected])
    assert np.ptp(scores, axis=0).min() > 1e-3 and np.ptp(scores, axis=1).min() > 1e-3
    np.testing.assert_allclose(scorer.score(images, queries), scores, atol=1e-4)
    np.testing.assert_allclose(scorer.embed(images), expected[0][1], atol=1e-4)
    return scorer, scores


@pytest.fixture(scope="module")
def images():
    return fs.Video(GALLERY).read([170, 400, 730])


@pytest.mark.parametrize("family", ["siglip", "clip", "blip", "blip2"])
def test_tiny_models_match_pytorch(family, tmp_path, images):
    model = random_models.build(family)
    folder = random_models.save(model, tmp_path, "100KB" if family == "blip2" else "1GB")
    scorer, scores = check_parity(family, model, folder, images, QUERIES)
    frames = np.stack([scorer.preprocess.resize(image) for image in images])
    together = scorer.network().score(frames, scorer.tokenize(QUERIES), chunk=2)[0]
    np.testing.assert_allclose(together, scores, atol=1e-4)
    np.testing.assert_allclose(
        fs.load_scorer(folder, "bfloat16").score(images, QUERIES[:1]), scores[:1], atol=0.03
    )


@pytest.mark.heavy
def test_blip2_matches_pytorch_at_full_size(tmp_path, images):
    model = random_models.build("blip2", full_size=True)
    folder = random_models.save(model, tmp_path, "2GB")
    check_parity("blip2", model, folder, images[:2], [*QUERIES[:2], "0123456789" * 60])


def test_typography_does_not_change_a_query(tiny, images):
    plain, pasted = fs.load_scorer(tiny).score(
        images, ["caf\xe9's cat", "cafe\u0301\u2019s\xa0cat "]
    )
    np.testing.assert_array_equal(plain, pasted)


def test_truncation_is_only_on_request(tiny, images):
    cut, windowed = fs.load_scorer(tiny, truncate=True), fs.load_scorer(tiny)
    np.testing.assert_array_equal(
        cut.score(images, QUERIES[2]), windowed.score(images, QUERIES[2][:46])
    )
    assert not np.allclose(cut.score(images, QUERIES[2]), windowed.score(images, QUERIES[2]))


@pytest.mark.parametrize("family", ["siglip", "clip", "blip", "blip-2"])
def test_our_config_defaults_are_those_of_transformers(family):
    full = transformers.AutoConfig.for_model(family).to_dict()
    assert families.from_config({"model_type": family}, "") == families.from_config(full, "")


def edited(source, folder, edit):
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("model*"))
    tensors = {}
    for shard in Path(source).glob("*.safetensors"):
        tensors |= safetensors.torch.load_file(shard)
    edit(tensors)
    safetensors.torch.save_file(
        {k: v.clone() for k, v in tensors.items()}, folder / "model.safetensors"
    )
    return folder


def test_separate_query_and_value_biases(checkpoint, tmp_path, images):
    def split(tensors):
        for name in [name for name in tensors if name.endswith("qkv.bias")]:
            stem = name.removesuffix("qkv.bias")
            tensors[f"{stem}q_bias"], _, tensors[f"{stem}v_bias"] = tensors.pop(name).chunk(3)

    # A bias on the keys shifts every logit alike, so dropping it changes nothing.
    folders = [checkpoint("blip2"), edited(checkpoint("blip2"), tmp_path / "split", split)]
    np.testing.assert_allclose(
        *(fs.load_scorer(f, "float32", batch_size=2).score(images, "a") for f in folders), atol=1e-5
    )


def test_weights_saved_in_bfloat16(tiny, tmp_path, images):
    folder = edited(
        tiny, tmp_path / "narrow", lambda t: t.update({k: v.bfloat16() for k, v in t.items()})
    )
    np.testing.assert_allclose(
        fs.load_scorer(folder).score(images, "a"),
        fs.load_scorer(tiny).score(images, "a"),
        atol=0.03,
    )


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (
            lambda t: t.pop("vision_model.post_layernorm.bias"),
            "missing.*vision_model.post_layernorm.bias|final_norm.bias",
        ),
        (lambda t: t.update(extra=torch.ones(2)), "unexpected tensor, extra"),
        (
            lambda t: t.update({"text_model.head.weight": torch.ones(3, 32)}),
            r"text_model.head.weight.*\[3, 32\]",
        ),
    ],
)
def test_a_wrong_tensor_is_named(tiny, tmp_path, edit, cause):
    with pytest.raises(fs.FrameselError, match=cause):
        fs.load_scorer(edited(tiny, tmp_path / "model", edit))


def test_other_folders_and_names_are_refused(tiny, tmp_path):
    folder = shutil.copytree(tiny, tmp_path / "model")
    weights = folder / "model.safetensors"
    steps = [
        (lambda: weights.write_bytes(weights.read_bytes()[:-9]), "not a whole safetensors file"),
        (
            lambda: weights.rename(folder / "pytorch_model.bin"),
            "damaged, or holds more than tensors",
        ),
        (
            lambda: (folder / "config.json").write_text(json.dumps({"model_type": "bert"})),
            "architecture bert",
        ),
        (lambda: (folder / "config.json").unlink(), "has no config.json"),
        (lambda: shutil.rmtree(folder), "unknown scorer"),
    ]
    for damage, cause in steps:
        damage()
        with pytest.raises(fs.FrameselError, match=cause):
            fs.load_scorer(folder)
