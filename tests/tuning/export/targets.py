"""Generated code, run as its target would: compiled C, and structured text read line by line.

Both have `track(r, y, u)` and `step(r, y)`, on lists with an entry for each signal.
"""

import ctypes
import math
import re
import subprocess
from collections import defaultdict

import numpy as np

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-Wshadow", "-Wconversion"]


class CompiledC:
    def __init__(self, code, folder):
        (folder / "code.c").write_text(code, encoding="ascii")
        options = [*STRICT, "-Wdouble-promotion", "-Wmissing-prototypes", "-shared", "-fPIC"]
        subprocess.run(["cc", *options, "code.c", "-o", "code.so"], cwd=folder, check=True)
        library = ctypes.CDLL(str(folder / "code.so"))
        name, arguments = re.search(r"void (\w+)_track\(([^)]*)\)", code).groups()
        self.real = ctypes.c_float if "float " in arguments else ctypes.c_double
        # The length of each argument after the state, or 0 for a number.
        self.sizes = [int(n or 0) for n in re.findall(r", *\n? *[\w ]+(?:\[(\d+)\])?", arguments)]
        self.state = (ctypes.c_double * 200)()
        self._track, self._step = (getattr(library, f"{name}_{call}") for call in ("track", "step"))
        self._step.restype = self.real

    def _arguments(self, values, sizes):
        values = iter(values)
        return [
            (self.real * size)(*(next(values) for _ in range(size)))
            if size
            else self.real(next(values))
            for size in sizes
        ]

    def track(self, r, y, u):
        self._track(self.state, *self._arguments([*r, *y, *u], self.sizes))

    def step(self, r, y):
        inputs = self._arguments([*r, *y], self.sizes[:-1])
        if not self.sizes[-1]:
            return [self._step(self.state, *inputs)]
        outputs = (self.real * self.sizes[-1])()
        self._step(self.state, *inputs, outputs)
        return list(outputs)


class InterpretedST:
    """As a PLC does, it ignores letter case, and forgets temporaries between calls."""

    def __init__(self, code):
        text = re.sub(r"\(\*.*?\*\)", "", code, flags=re.DOTALL).lower()
        self.real = np.float64 if "lreal" in text else np.float32
        self.memory = {"sel": lambda g, a, b: b if g else a, "min": min, "max": max, "abs": abs}
        self.sections = defaultdict(list)
        for section, rows in re.findall(r"^(var[_ ]?\w*)\n(.*?)^end_var", text, re.DOTALL | re.M):
            for name, kind, value in re.findall(r"(\w+) : ([^;:]+)(?::= (.*))?;", rows):
                assert name not in self.memory, f"{name} is declared twice"
                self.sections[section].append(name)
                last = re.search(r"\.\.(\d+)", kind)
                self.memory[name] = np.zeros(int(last[1]) + 1, self.real) if last else 0
                if value:
                    self.memory[name] = self.real(value)
        self.body = compile(self._as_python(text.rpartition("end_var")[2]), "body", "exec")

    def _as_python(self, body):
        lines, depth = [], 0
        for statement in re.findall(r"\s*(if .*? then|for .*? do|.*?;)", body, re.DOTALL):
            statement = " ".join(statement.split())
            if statement in ("end_if;", "end_for;"):
                depth -= 1
                continue
            if loop := re.fullmatch(r"for (\w+) := (\d+) to (\d+) do", statement):
                lines.append(" " * depth + f"for {loop[1]} in range({loop[2]}, {loop[3]} + 1):")
                depth += 1
                continue
            assert statement.startswith("if ") or re.match(r"\w+", statement)[0] in self.memory
            lines.append(" " * depth + statement.replace(":=", "=").replace(" then", ":"))
            depth += statement.startswith("if ")
        return "\n".join(lines)

    def _call(self, values):
        values = iter(values)
        for name in self.sections["var_input"]:
            if np.ndim(self.memory[name]):
                self.memory[name][:] = [next(values, 0) for _ in self.memory[name]]
            else:
                self.memory[name] = self.real(next(values, 0))
        self.memory.update(dict.fromkeys(self.sections["var_temp"], math.nan))
        with np.errstate(invalid="ignore"):
            exec(self.body, self.memory)
        return np.ravel(self.memory[self.sections["var_output"][0]]).tolist()

    def track(self, r, y, u):
        return self._call([*r, *y, True, *u])

    def step(self, r, y):
        return self._call([*r, *y, False])
