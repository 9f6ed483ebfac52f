"""The captioner's peer. As a script, it scores and times both on COCO: smolvlm.py DATA_FOLDER [PHOTOS]."""

import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from cropcap import Captioner
from cropcap.captioning.phrases import tokenize
from cropcap.core.devices import has_fast_bfloat16, pick_device
from cropcap.data.coco import read_coco
from cropcap.experiments.captioning.evaluation import reference_words, score_captions

NAME, BATCH, MOST_TOKENS = "HuggingFaceTB/SmolVLM-256M-Instruct", 4, 24
ASK = [{"type": "image"}, {"type": "text", "text": "Provide a one-sentence caption for the provided image."}]


class SmolVlm:
    """At its fastest: one tile for each photo, in batches, and in bfloat16 where the hardware has it."""

    def __init__(self) -> None:
        import transformers

        self.dtype = torch.bfloat16 if has_fast_bfloat16(pick_device()) else torch.float32
        self.processor: Any = transformers.AutoProcessor.from_pretrained(NAME, do_image_splitting=False)
        self.model: Any = transformers.AutoModelForImageTextToText.from_pretrained(NAME)
        self.model.to(pick_device(), self.dtype)

    def __call__(self, paths: Sequence[Path]) -> list[str]:
        prompt = self.processor.apply_chat_template(
            [{"role": "user", "content": ASK}], add_generation_prompt=True
        )
        images = [[Image.open(path).convert("RGB")] for path in paths]
        inputs = self.processor(text=[prompt] * len(paths), images=images, return_tensors="pt")
        written = self.model.generate(**inputs.to(pick_device(), self.dtype), max_new_tokens=MOST_TOKENS)
        texts = self.processor.batch_decode(
            written[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True
        )
        return [text.partition(".")[0] for text in texts]


def main(data: Path, count: int | None) -> None:
    examples, peer, captioner = read_coco(data / "coco").test[:count], SmolVlm(), Captioner()
    writers: dict[str, Callable[[list[Path]], list[str]]] = {
        NAME: lambda paths: [
            text for i in range(0, len(paths), BATCH) for text in peer(paths[i : i + BATCH])
        ],
        "cropcap": lambda paths: [str(result.caption) for result in captioner.caption_all(paths)],
    }
    photos, ciders = [example.photo.path for example in examples], []
    for name, write in writers.items():
        write(photos[:1])  # to load what is loaded late
        started = time.process_time()
        texts = write(photos)
        seconds = (time.process_time() - started) / len(photos)
        scores = score_captions(list(map(tokenize, texts)), reference_words(examples))
        ciders.append(scores["CIDEr-D"])
        print(f'{name}: {seconds:.3f} core-seconds a photo, such as "{texts[0].strip()}"')
        print(f"  BLEU-4 {scores['BLEU-4']}, CIDEr-D {scores['CIDEr-D']}")
    print(f"cropcap's lead in CIDEr-D, on {len(photos)} photos: {ciders[1] - ciders[0]}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else None)
