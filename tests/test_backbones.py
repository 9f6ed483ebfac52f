import huggingface_hub
import pytest

from cropcap.core.errors import CropcapError
from cropcap.data.backbones import Backbone
from cropcap.settings import BackboneSpec


def test_offline_with_an_empty_cache_the_error_says_what_to_get_and_where_it_goes(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(CropcapError, match=r"hf download timm/resnet18\.a1_in1k") as error:
        Backbone(BackboneSpec("resnet18.a1_in1k", 64))
    assert f"models/models--timm--resnet18.a1_in1k into {tmp_path}" in str(error.value)


@pytest.mark.parametrize("name", ["resnet19", "resnet18.no_such_weights"])
def test_a_misspelt_backbone_is_not_blamed_on_the_network(name):
    with pytest.raises(CropcapError, match=rf"(?s){name}.*timm\.list_pretrained"):
        Backbone(BackboneSpec(name, 64))
