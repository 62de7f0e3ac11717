"""A tokenizer for models with random weights."""

from tokenizers import Tokenizer, models, pre_tokenizers, processors

PAD, START, END = 0, 1, 3


def byte_tokenizer() -> Tokenizer:
    """One token for each byte, between a start and an end token."""
    symbols = ["<pad>", "<s>", "<unused>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({symbol: n for n, symbol in enumerate(symbols)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", START), ("</s>", END)]
    )
    return tokenizer
