import numpy as np

import sring


def test_traffic_follows_its_probabilities():
    p = [[0.9, 0, 0.2, 0.5], [0, 1, 0.6, 0.1]]
    arrivals = sring.Ring(4, 1, p, steps=80_000).arrivals.reshape(2, -1, 4)
    np.testing.assert_allclose(arrivals.mean(axis=1)[:, [0, 3, 2, 1]], p, atol=0.02)
    assert sring.up_peak(4)[4].tolist() == [0.8, 0.1, 0.1, 0.1, 0.1, 0.1]
    assert sring.down_peak(4)[4].tolist() == [0.1, 0.1, 0.1, 0.5, 0.5, 0.5]


def test_at_lunch_people_go_down_before_they_come_back():
    p = sring.lunch(4)
    assert p[2].tolist() == [0.1, 0.1, 0.1, 0.3, 0.3, 0.3]
    assert p[6].tolist() == [0.6, 0.1, 0.1, 0.1, 0.1, 0.1]
