import numpy as np
import pytest
from scipy import ndimage

import keras_geo as kg
from keras_geo.layers import FixedFilters
from tests.support import assert_all_close, normal


@pytest.mark.parametrize(("periodic", "mode"), [(False, "nearest"), (True, "wrap")])
def test_equals_scipys_correlation_channel_by_channel(periodic, mode):
    layer, x = FixedFilters(kg.KleinBottle(3, 4), size=5, periodic=periodic), normal(2, 6, 7, 2)
    kernels = np.moveaxis(layer.bank, 2, 0)
    expected = [ndimage.correlate(x, kernel[None, :, :, None], mode=mode) for kernel in kernels]
    assert_all_close([layer(x)], [np.stack(expected, axis=3)])
    assert layer.count_params() == 0


def test_turning_the_image_turns_the_angles():
    layer, x = FixedFilters(kg.Circle(16)), normal(2, 6, 6)
    expected = np.roll(np.rot90(layer(x), axes=(1, 2)), -4, axis=3)
    assert_all_close([layer(np.rot90(x, axes=(1, 2)).copy())], [expected])


def test_bad_input_is_explained():
    with pytest.raises(ValueError, match=r"Line\(4\).*Circle\(16\)"):
        FixedFilters(kg.Line(4))
    with pytest.raises(ValueError, match="odd"):
        FixedFilters(kg.Circle(4), size=4)
    with pytest.raises(ValueError, match=r"shape \(2, 9\)"):
        FixedFilters(kg.Circle(4))(np.ones((2, 9)))
