import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import box_iou, roi_align

from cropcap.cropping import boxes
from cropcap.cropping.distil import rank_correlation
from cropcap.cropping.pairs import mine_windows
from cropcap.cropping.vfn import pair_accuracy, ranking_hinge
from cropcap.cropping.windows import sliding_windows
from cropcap.data.pooling import pool_maps, pool_windows


@st.composite
def any_box(draw):
    size = torch.tensor([draw(st.floats(0.1, 1)) for _ in range(2)])
    return boxes.placed(size, torch.tensor([draw(st.floats(0, 1)) for _ in range(2)]))


def test_iou_and_displacement_on_paper():
    a, b = torch.tensor([0, 0, 0.5, 1.0]), torch.tensor([0.25, 0, 1, 0.5])
    assert boxes.iou(a, b).item() == pytest.approx(0.125 / (0.5 + 0.375 - 0.125))
    assert boxes.displacement(a, b).item() == pytest.approx((0.25 + 0 + 0.5 + 0.5) / 4)


@given(any_box(), any_box())
def test_iou_agrees_with_torchvision(a, b):
    assert boxes.iou(a, b).item() == pytest.approx(box_iou(a[None], b[None]).item(), abs=1e-6)


@given(any_box())
def test_pooling_is_the_mean_over_the_windows_area(box):
    maps = torch.rand(1, 4, 6, 3, generator=torch.Generator().manual_seed(0))
    enlarged = maps.permute(0, 3, 1, 2).repeat_interleave(100, 2).repeat_interleave(100, 3)
    expected = roi_align(enlarged, [box[None] * torch.tensor([600, 400, 600, 400])], 2, aligned=True)
    pooled = pool_windows(maps, box[None, None], bins=2)
    torch.testing.assert_close(pooled[0, 0], expected[0].flatten(1).T, atol=0.02, rtol=0)


def test_pooling_a_map_to_its_own_size_changes_nothing():
    maps = torch.rand(2, 6, 6, 3)
    torch.testing.assert_close(pool_maps(maps, 6), maps)


@given(st.floats(0.2, 5))
def test_mined_crops_have_the_papers_shapes(aspect):
    windows = mine_windows(torch.tensor([aspect]))[0]
    assert windows[0].tolist() == [0, 0, 1, 1]
    assert windows.min() >= 0 and windows.max() <= 1 + 1e-6
    torch.testing.assert_close(boxes.sides(windows[1:9]), torch.tensor([[0.5] * 2] * 4 + [[0.6] * 2] * 4))
    in_pixels = boxes.sides(windows[9:]) * torch.tensor([aspect, 1]) / min(aspect, 1)
    torch.testing.assert_close(in_pixels, torch.tensor([[0.7] * 2] * 3 + [[0.8] * 2] * 3))
    along = windows[9:12, 0 if torch.tensor(aspect) >= 1 else 1]
    assert (along.diff() > 0).all()


def test_sliding_windows_are_distinct_and_reach_every_edge():
    windows = sliding_windows()
    assert len(windows.unique(dim=0)) == 125
    assert windows.amin(0)[:2].tolist() == [0, 0] and windows.amax(0)[2:].tolist() == [1, 1]


def test_hinge_and_pair_accuracy_on_paper():
    scores = torch.tensor([[2.0, 0.5, 1.5, 3.0, 2.0]])
    assert ranking_hinge(scores).item() == pytest.approx((0 + 0.5 + 2 + 1) / 4)
    assert pair_accuracy(scores).item() == pytest.approx((1 + 1 + 0 + 0.5) / 4)


def test_rank_correlation_on_paper():
    a = torch.tensor([[1.0, 2, 3, 4]] * 3)
    b = torch.tensor([[1.0, 10, 100, 1000], [4, 3, 2, 1], [1, 3, 2, 4]])
    assert rank_correlation(a, b).tolist() == pytest.approx([1, -1, 1 - 6 * 2 / (4 * 15)])
