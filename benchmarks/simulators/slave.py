"""The class from which PythonFMU builds the FMU. Its parameters choose the plant."""

from collections import deque

import equations
from pythonfmu import Fmi2Causality, Fmi2Slave, Fmi2Variability, Integer, Real, String


class Process(Fmi2Slave):
    def __init__(self, **options):
        super().__init__(**options)
        fixed = {"causality": Fmi2Causality.parameter, "variability": Fmi2Variability.fixed}
        self.plant = "tank"
        self.delay_steps = 0
        self.u = self.y = self.x0 = self.x1 = self.x2 = self.x3 = 0.0
        self.register_variable(Real("u", causality=Fmi2Causality.input))
        self.register_variable(Real("y", causality=Fmi2Causality.output))
        self.register_variable(String("plant", **fixed))
        self.register_variable(Integer("delay_steps", **fixed))
        for state in range(4):
            self.register_variable(Real(f"x{state}", **fixed))

    def exit_initialization_mode(self):
        self._x = self.x0, self.x1, self.x2, self.x3
        self._under_way = deque([self.u] * self.delay_steps)
        self.y = self.x0

    def do_step(self, current_time, step_size):
        self._under_way.append(self.u)
        rates = getattr(equations, self.plant)
        self._x = equations.advanced(rates, self._x, self._under_way.popleft(), step_size)
        self.y = self._x[0]
        return True
