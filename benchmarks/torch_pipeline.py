"""The usual pipeline, as a peer: decord, float32 PyTorch, and WFS-SB in NumPy.

Usage: python -m benchmarks.torch_pipeline VIDEO QUERY
"""

import sys

import decord
import numpy as np
import torch
import transformers

from tests import numpy_wfs

MODEL = "google/siglip2-base-patch16-224"


@torch.inference_mode()
def main(path: str, query: str) -> None:
    model = transformers.AutoModel.from_pretrained(MODEL, dtype=torch.float32).eval()
    processor = transformers.SiglipImageProcessorPil.from_pretrained(MODEL)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    ids = tokenizer(
        [query.lower()], padding="max_length", max_length=64, return_tensors="pt"
    ).input_ids
    reader, parts = decord.VideoReader(path), []
    frames = np.arange(0, len(reader), reader.get_avg_fps()).astype(int)
    # All are read first: between batches, decord's threads run on and slow the model severalfold.
    decoded = [reader.get_batch(part).asnumpy() for part in np.array_split(frames, 16)]
    decoded = [image for part in decoded for image in part]
    del reader
    for start in range(0, len(frames), 8):
        images = decoded[start : start + 8]
        parts.append(
            model.vision_model(**processor(images=images, return_tensors="pt")).pooler_output
        )
    features = torch.nn.functional.normalize(torch.cat(parts))
    scores = (features @ model.text_model(ids).pooler_output[0]).numpy()
    print(frames[numpy_wfs.select((scores - scores.min()) / np.ptp(scores), features.numpy(), 8)])


if __name__ == "__main__":
    main(*sys.argv[1:])
