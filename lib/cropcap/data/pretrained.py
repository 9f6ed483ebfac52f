"""Opening a model that transformers builds, at its pinned revision."""

from contextlib import suppress
from typing import Any

import torch
from safetensors import SafetensorError

from cropcap.core.devices import pick_device
from cropcap.core.errors import CropcapError
from cropcap.core.model_hub import cached_weights, from_the_hub, revision_of

_FAILURES = (OSError, ValueError, SafetensorError)


def pretrained_with_tokenizer(name: str, kind: str = "AutoModel") -> tuple[Any, Any]:
    """Its tokenizer, and the model as transformers' class of that `kind` opens it."""
    import transformers  # slow to import, and most commands never need it

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    def opened(source: str) -> tuple[Any, Any]:
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, revision=revision_of(name))
        if tokenizer.unk_token_id in tokenizer.encode("dog", add_special_tokens=False):
            raise ValueError(f"{source} has no vocabulary")
        with torch.random.fork_rng(devices=[]):
            model = getattr(transformers, kind).from_pretrained(source, revision=revision_of(name))
        return tokenizer, model.to(pick_device()).eval()

    if weights := cached_weights(name):
        with suppress(*_FAILURES):  # a download that was cut short has left some of the files
            return opened(str(weights.parent))
    try:
        return opened(name)
    except _FAILURES as error:
        raise CropcapError(f"Cannot load the model {name!r}: {error}\n{from_the_hub(name)}") from error
