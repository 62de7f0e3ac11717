import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.encoders.sentences import SentenceEncoder

NAME = fs.Recipe.sentences


def test_embeddings_equal_pytorchs():
    torch, transformers = map(pytest.importorskip, ("torch", "transformers"))
    texts = ["How do I crop a photo?", "Café, 2 \u00d7 3", *[f"line {n} " * n for n in range(1, 9)]]
    inputs = transformers.AutoTokenizer.from_pretrained(NAME)(
        texts, padding=True, return_tensors="pt"
    )
    tokens = transformers.AutoModel.from_pretrained(NAME)(**inputs).last_hidden_state
    theirs = torch.nn.functional.normalize((tokens * inputs.attention_mask[..., None]).sum(1))
    encoder = SentenceEncoder(NAME)
    assert ((encoder.passages(texts) * theirs.detach().numpy()).sum(1) > 0.9995).all()
    np.testing.assert_allclose(encoder.question(texts[0]), theirs[0].detach(), atol=5e-3)
    assert not encoder.passages([" "]).any()


def test_another_kind_of_model_is_refused(tiny):
    with pytest.raises(fs.FrameselError, match="not a BERT"):
        SentenceEncoder(tiny)
