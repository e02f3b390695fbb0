"""The compiled loop of the frequency domain. Those of time are in `ladder` and `marching`."""

import numpy as np

from ctrlopt.compiled import kernel

# A fitted parabola may lower 1 / size² to this share at most, so it cannot invent a peak.
_DEEPEST_VERTEX = 0.8


@kernel
def band_peaks(omega: np.ndarray, size: np.ndarray, edges: np.ndarray, peaks: np.ndarray) -> None:
    """Raise peaks[i] to the largest size between edges[i - 1] and edges[i].

    Near a resonance 1 / size² is a parabola in ω, which finds the top between grid points. Scaled
    to 1 at a local maximum ω₀, it is 1 + g (ω - ω₀) + c (ω - ω₀)², with least value 1 - g² / 4c.
    """
    band = 0
    for k in range(len(omega)):
        while band < len(edges) and omega[k] > edges[band]:
            band += 1
        top = size[k]
        if 0 < k < len(omega) - 1 and 0 < size[k - 1] < top > size[k + 1] > 0:
            before = omega[k] - omega[k - 1]
            after = omega[k + 1] - omega[k]
            left_secant = (1 - (top / size[k - 1]) ** 2) / before
            right_secant = ((top / size[k + 1]) ** 2 - 1) / after
            curvature = (right_secant - left_secant) / (before + after)
            gradient = left_secant + curvature * before
            if curvature > 0:
                top /= np.sqrt(max(1 - gradient**2 / (4 * curvature), _DEEPEST_VERTEX))
        if not top <= peaks[band]:  # So that NaN is kept.
            peaks[band] = top
