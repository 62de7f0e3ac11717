"""BLIP-2 and BLIP in the folders that transformers' conversion steps write."""

import json
import os
import shutil
import string

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers

import framesel_jax as fs
from tests import random_models
from tests.helpers import GALLERY

PIECES = [*string.ascii_lowercase, *string.punctuation, "猫"]
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "cafe", "rocket", "the", *PIECES]
VOCABULARY += [f"##{letter}" for letter in string.ascii_lowercase]
QUERIES = ["Where's the ROCKET?", "A café, 猫 and ☃"]


def write_slow_tokenizer(folder):
    """The files of transformers 4's `BertTokenizer`, with the token that the converter adds."""
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n", encoding="utf-8")
    (folder / "added_tokens.json").write_text(json.dumps({"[DEC]": len(VOCABULARY)}))
    config = {"tokenizer_class": "BertTokenizer", "do_lower_case": True, "pad_token": "[PAD]"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config | {"bos_token": "[DEC]"}))


def published(family, folder):
    """Returns the model, and saves it with a slow tokenizer and an image processor."""
    (model := random_models.build(family)).save_pretrained(folder)
    transformers.BlipImageProcessorPil(size={"height": 30, "width": 30}).save_pretrained(folder)
    write_slow_tokenizer(folder)
    return model


def torch_scores(model, folder, images):
    tokenizer = transformers.BertTokenizer.from_pretrained(folder)
    processor = transformers.BlipImageProcessorPil.from_pretrained(folder)
    pixels = processor(list(images), return_tensors="pt").pixel_values
    for query in QUERIES:
        text = tokenizer([query] * len(images), return_tensors="pt")
        inputs = {"pixel_values": pixels, "input_ids": text.input_ids}
        if hasattr(model, "qformer"):
            inputs |= {"attention_mask": text.attention_mask, "use_image_text_matching_head": True}
            yield model(**inputs).logits_per_image.softmax(-1)[:, 1].numpy()
        else:
            yield model(**inputs).itm_score.softmax(-1)[:, 1].numpy()


@pytest.fixture(scope="module")
def images():
    return fs.Video(GALLERY).read([170, 400])


def test_blip2_with_vocab_txt_and_an_unused_head(tmp_path, images):
    model = published("blip2", tmp_path)
    tensors = safetensors.torch.load_file(tmp_path / "model.safetensors")
    tensors["cls.predictions.decoder.weight"] = torch.ones(260, 32)
    tensors["cls.predictions.bias"] = torch.ones(260)
    safetensors.torch.save_file(tensors, tmp_path / "new.safetensors")
    (tmp_path / "new.safetensors").replace(tmp_path / "model.safetensors")
    found = fs.load_scorer(tmp_path, "float32").score(images, QUERIES)
    np.testing.assert_allclose(found, [*torch_scores(model, tmp_path, images)], atol=1e-4)


def test_blip_with_only_a_pickle(tmp_path, images):
    model = published("blip", folder := tmp_path / "blip")
    (folder / "model.safetensors").unlink()
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    before = sorted(folder.iterdir())
    scorer = fs.load_scorer(folder, "float32")
    expected = [*torch_scores(model, folder, images)]
    np.testing.assert_allclose(scorer.score(images, QUERIES), expected, atol=1e-4)
    assert sorted(folder.iterdir()) == before

    model.itm_head.bias[1] += 1
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    replaced = fs.load_scorer(folder, "float32")
    assert replaced.identity != scorer.identity
    assert (replaced.score(images, QUERIES) > expected).all()


def test_a_pickle_never_runs_code(checkpoint, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    folder = shutil.copytree(checkpoint("blip"), tmp_path / "blip")
    (folder / "model.safetensors").unlink()
    torch.save({"weight": MakesAFolder()}, folder / "pytorch_model.bin")
    with pytest.raises(fs.FrameselError, match="holds more than tensors"):
        fs.load_scorer(folder)
    assert not (tmp_path / "made").exists()
