from prices import discounted


def test_half_price():
    assert discounted(1000, 50) == 500


def test_ten_percent_off():
    assert discounted(1000, 10) == 900
