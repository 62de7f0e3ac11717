"""BERT as a sentence encoder, such as MiniLM. It reads no images, so it cannot score frames."""

from typing import Any, ClassVar

from framesel_jax.encoders.architectures import Architecture, Config, Family


class Bert(Family):
    """Describes how to load and build a BERT checkpoint, for use as a sentence encoder.

    The model embeds a text as the mean of its output tokens.
    """

    MODEL_TYPE, CLASS = "bert", "BertModel"
    VISION = TEXT = (768, 3072, 12, 12, "gelu", 1e-12, 30522, 512)
    RENAMES: ClassVar = [
        (r"^embeddings\.token_type_embeddings\.weight", "kinds"),
        (r"^(?!words)", "text."),
    ]
    UNUSED = r".*position_ids|pooler\..*"

    def sizes(self, config: Config, vision: Config, text: Config) -> Config:
        return {"feature_width": text["hidden_size"]}

    def modules(self, model: Architecture) -> dict[str, Any]:
        from framesel_jax.encoders import itm

        return {"text": itm.MeanPooled(model.text, model.window)}
