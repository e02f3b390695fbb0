import numpy as np

from ctrlopt.identify.log import LogFormat, read_log

T = np.arange(40.0)
U = 1.0 * (T >= 5)
Y = np.sqrt(T)


def read(source, **layout):
    return read_log(source, LogFormat(**layout), ("setpoint", "control"), keep_gaps=True)


def test_the_inputs_go_on_where_the_measurement_is_not_usable():
    y = np.where(T == 5, np.nan, Y)
    columns = {"a": U, "b": y, "feed": T % 3, "air": T % 2, "row": T, "mode": 0 * T}
    options = {"window": (4, 70), "leave_out": [(20, 22)], "inputs": ["feed"]}
    log = read(columns, control=1, measurement=2, dt=2, **options)
    np.testing.assert_array_equal(log.t + log.start, 2 * T[2:36])
    np.testing.assert_array_equal(log.signals["control"], U[2:36])
    assert (log.t + log.start)[~log.usable].tolist() == [10, 20, 22]
    assert (list(log.inputs), list(log.others)) == (["feed"], ["air"])
