"""Published checkpoints, which download on first use."""

import shutil

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from PIL import Image

import framesel_jax as fs
from framesel_jax.encoders.hub import SHORT_NAMES
from framesel_jax.support.errors import ModelError
from tests.helpers import GALLERY, MANIFEST, read_jsonl

QUERIES = [
    "A Cat's green eyes?",
    "ракета на стартовой площадке",
    "Coffee / tea,  in 2 <red> cups!\n(A) 猫 🐈",
]


def check_against_pytorch(name, processor, lower_case):
    source, images = SHORT_NAMES.get(name, name), fs.Video(GALLERY).read([170, 400, 730, 950])
    model = transformers.AutoModel.from_pretrained(source, dtype=torch.float32).eval()
    window = model.config.text_config.max_position_embeddings
    texts = [query.lower() for query in QUERIES] if lower_case else QUERIES
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    ids = tokenizer(texts, padding="max_length", max_length=window, return_tensors="pt").input_ids
    with torch.no_grad():
        theirs = model(
            input_ids=ids,
            pixel_values=processor(images=list(images), return_tensors="pt").pixel_values,
        )
    exact = fs.load_scorer(name, "float32")
    np.testing.assert_allclose(exact.embed(images), theirs.image_embeds, atol=1e-4)
    np.testing.assert_allclose(
        np.concatenate(exact.encode_queries([fs.Query(query) for query in QUERIES])),
        theirs.text_embeds,
        atol=1e-4,
    )
    cosines = (fs.load_scorer(name, "bfloat16").embed(images) * theirs.image_embeds.numpy()).sum(
        axis=1
    )
    assert cosines.min() >= 0.995
    return exact, images, theirs


@pytest.mark.parametrize(
    "name",
    [
        "siglip2",
        pytest.param("google/siglip-base-patch16-224", marks=pytest.mark.heavy),
        pytest.param("siglip", marks=pytest.mark.heavy),
    ],
)
def test_siglip_matches_pytorch(name):
    processor = transformers.SiglipImageProcessorPil.from_pretrained(SHORT_NAMES.get(name, name))
    scorer, images, theirs = check_against_pytorch(name, processor, lower_case=True)
    calibrated = scorer.paper_scale(scorer.score(images, QUERIES)[0])
    np.testing.assert_allclose(calibrated, theirs.logits_per_text[0].sigmoid(), atol=1e-3)


def renamed_from_open_clip(tensors):
    names = [
        ("visual.transformer.resblocks", "vision_model.encoder.layers"),
        ("transformer.resblocks", "text_model.encoder.layers"),
        ("visual.class_embedding", "vision_model.embeddings.class_embedding"),
        ("visual.conv1", "vision_model.embeddings.patch_embedding"),
        ("visual.positional_embedding", "vision_model.embeddings.position_embedding.weight"),
        ("positional_embedding", "text_model.embeddings.position_embedding.weight"),
        ("token_embedding", "text_model.embeddings.token_embedding"),
        ("visual.ln_pre", "vision_model.pre_layrnorm"),
        ("visual.ln_post", "vision_model.post_layernorm"),
        ("ln_final", "text_model.final_layer_norm"),
        ("ln_", "layer_norm"),
        (".attn.", ".self_attn."),
        ("c_fc", "fc1"),
        ("c_proj", "fc2"),
    ]
    yield "visual_projection.weight", tensors.pop("visual.proj").T
    yield "text_projection.weight", tensors.pop("text_projection").T
    for name, tensor in tensors.items():
        for old, new in names:
            name = name.replace(old, new)
        if "in_proj_" in name:
            for letter, part in zip("qkv", tensor.chunk(3), strict=True):
                yield name.replace("in_proj_", f"{letter}_proj."), part
        else:
            yield name, tensor


def test_clip_matches_pytorch(tmp_path):
    def fetch(name):
        return huggingface_hub.hf_hub_download("timm/vit_base_patch32_clip_224.openai", name)

    tensors = renamed_from_open_clip(
        safetensors.torch.load_file(fetch("open_clip_model.safetensors"))
    )
    copies = {name: tensor.contiguous().clone() for name, tensor in tensors}
    safetensors.torch.save_file(copies, tmp_path / "model.safetensors", {"format": "pt"})
    transformers.CLIPConfig().save_pretrained(tmp_path)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(fetch(name), tmp_path)
    scorer, images, _ = check_against_pytorch(
        str(tmp_path), transformers.CLIPImageProcessorPil(), False
    )
    assert scorer.score(images, ["an astronaut", "a coffee", "a cat", "a rocket"]).argmax(
        1
    ).tolist() == [0, 1, 2, 3]


@pytest.mark.heavy
def test_blip2_gives_the_published_match_probability():
    try:
        scorer = fs.load_scorer("blip2", "float32")
    except ModelError as error:
        if "cannot download" not in str(error):
            raise
        pytest.skip(f"the BLIP-2 weights are not reachable: {error}")
    photo = Image.open(
        huggingface_hub.hf_hub_download("hf-internal-testing/blip-test-image", "demo.jpg")
    )
    assert scorer.score([photo], "A woman and her dog sitting in a beach") == pytest.approx(
        0.9762, abs=0.001
    )


def test_the_default_model_finds_the_evidence_in_the_example():
    rows = read_jsonl(MANIFEST)
    rows += [rows[0] | {"question": "猫"}, rows[3] | {"question": "¿Dónde está el cohete?"}]
    for options in ({}, {"method": "mec", "sampling": "dense"}, {"sampling": "sparse"}):
        found = fs.select_frames(GALLERY, [row["question"] for row in rows], budget=4, **options)
        for keyframes, row in zip(found, rows, strict=True):
            ((start, end),) = row["evidence"]
            assert start <= keyframes.top(1).times[0] <= end, (options, row["question"])
    joint = fs.select_frames(GALLERY, [row["question"] for row in rows[:4]], budget=4, joint=True)
    assert (
        fs.metrics.evidence_recall(joint.times, np.array([row["evidence"][0] for row in rows[:4]]))
        == 1
    )
