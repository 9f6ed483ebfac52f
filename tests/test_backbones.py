import hashlib
import socket

import huggingface_hub
import pytest
import timm
import torch
from safetensors.torch import save

from cropcap.core import model_hub
from cropcap.core.devices import has_fast_bfloat16, pick_device
from cropcap.core.errors import CropcapError
from cropcap.data import traced
from cropcap.data.backbones import Backbone
from cropcap.data.demo import sample_photos
from cropcap.data.features import compute_maps
from cropcap.data.photos import load_pixels
from cropcap.feedback.text_encoder import TextEncoder
from cropcap.profiles import LAPTOP
from cropcap.settings import BackboneSpec

NAME = "test_resnet.r160_in1k"
REPOSITORY = f"timm/{NAME}"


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


@pytest.fixture
def no_network(monkeypatch):
    def refuse(*arguments, **options):
        pytest.fail("the network was asked")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)


@pytest.fixture
def cached(tmp_path, monkeypatch, no_network):
    """The file of a pinned model's weights, cached as 0.2.0 would have: from "main", at another revision."""
    weights = save({k: torch.full_like(v, 1) for k, v in timm.create_model(NAME).state_dict().items()})
    folder, digest = tmp_path / f"models--timm--{NAME}", hashlib.sha256(weights).hexdigest()
    for part in ("blobs", "refs", f"snapshots/{'a' * 40}"):
        (folder / part).mkdir(parents=True)
    (blob := folder / "blobs" / digest).write_bytes(weights)
    (folder / "refs/main").write_text("a" * 40)
    (folder / f"snapshots/{'a' * 40}/model.safetensors").symlink_to(blob)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setitem(model_hub.PINS, REPOSITORY, model_hub.Pin("b" * 40, digest))
    return blob


def has_the_cached_weights():
    return all((weight == 1).all() for weight in Backbone(BackboneSpec(NAME, 32)).parameters())


@pytest.mark.parametrize("pinned", [True, False])
def test_cached_weights_are_used_without_asking(cached, monkeypatch, pinned):
    if not pinned:
        monkeypatch.delitem(model_hub.PINS, REPOSITORY)
    assert has_the_cached_weights()


def test_other_weights_than_the_pinned_ones_are_not_used(cached, monkeypatch):
    def download(repo_id, filename, revision, **options):
        raise OSError(f"asked for {revision}")

    monkeypatch.setitem(model_hub.PINS, REPOSITORY, model_hub.Pin("b" * 40, "c" * 64))
    monkeypatch.setattr("timm.models._hub.hf_hub_download", download)
    with pytest.raises(CropcapError, match=f"(?s)asked for {'b' * 40}.*--revision {'b' * 40}"):
        has_the_cached_weights()


def test_damaged_weights_are_fetched_again_or_named(cached, monkeypatch):
    whole = cached.read_bytes()
    cached.write_bytes(whole[:-1000] + bytes(1000))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(CropcapError, match=r"model\.safetensors is damaged"):
        has_the_cached_weights()
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda *arguments, **options: cached.write_bytes(whole)
    )
    assert has_the_cached_weights()


def test_a_cached_text_encoder_is_used_without_asking(request):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    if not model_hub.cached_weights(name):
        TextEncoder(name)
    request.getfixturevalue("no_network")
    dog, puppy, bridge = TextEncoder(name).alone(["dog", "puppy", "bridge"])
    assert dog @ puppy > dog @ bridge


@pytest.mark.parametrize(
    ("name", "options", "shape"),
    [
        ("swin_tiny_patch4_window7_224", {"layer": 1}, (12, 12, 192)),
        ("swin_tiny_patch4_window7_224", {"layer": 1, "taps": 2}, (24, 24, 288)),
        ("deit_tiny_distilled_patch16_224", {"layer": 0}, (6, 6, 192)),
        ("eva02_tiny_patch14_224", {"layer": 0}, (6, 6, 192)),
        ("beit_base_patch16_224", {"layer": 0}, (6, 6, 768)),
        ("mambaout_femto", {}, (3, 3, 288)),
        ("convnext_atto", {}, (3, 3, 320)),
    ],
)
def test_other_families_give_maps_at_the_size_asked_for(name, options, shape):
    backbone = Backbone(BackboneSpec(name, 96, pretrained=False, **options))
    assert backbone(torch.rand(2, 3, 96, 96)).shape == (2, *shape) and backbone.channels == shape[-1]


@pytest.mark.parametrize(
    ("name", "size", "layer"),
    [("test_vit", 8, -1), ("test_vit", 32, 40), ("test_resnet", 32, 40), ("alexnet", 16, -1)],
)
def test_a_size_or_layer_that_a_model_lacks_is_a_clear_error(name, size, layer):
    with pytest.raises(CropcapError, match=name):
        Backbone(BackboneSpec(name, size, layer, pretrained=False))(torch.rand(1, 3, size, size))


@pytest.mark.parametrize("spec", [LAPTOP.fast.backbone, LAPTOP.forecast.backbone])
def test_a_recorded_backbone_gives_timms_maps_and_is_recorded_again_if_damaged(spec, tmp_path, monkeypatch):
    def as_a_new_process():
        traced._recorded.cache_clear()
        return traced.quick_maps(pixels, spec).float()

    monkeypatch.setenv("CROPCAP_CACHE", str(tmp_path))
    pixels = load_pixels(sample_photos()[:2], spec.size)
    first, timms = as_a_new_process(), compute_maps(pixels, spec).float()
    rounding = 0.15 if has_fast_bfloat16(pick_device()) else 1e-3
    assert first.shape == timms.shape and (first - timms).norm() < rounding * timms.norm()
    with monkeypatch.context() as patch:
        patch.delattr(traced, "_traced")
        assert torch.equal(as_a_new_process(), first)

    (file,) = tmp_path.rglob("*.shard")
    with file.open("r+b") as opened:
        opened.seek(1_000_000), opened.write(bytes(100_000))
    assert torch.equal(as_a_new_process(), first)
    monkeypatch.setenv("CROPCAP_CACHE", str(next(tmp_path.rglob("*.shard"))))  # no folder can be made there
    assert torch.equal(as_a_new_process(), first)
