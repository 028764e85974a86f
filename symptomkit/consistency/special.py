"""Single-precision functions of plain arithmetic, so that the loops which call them vectorise.

The C library's exp, log and erfc take one number at a time, and would be most of the sampler's cost.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import float32 as f32
from numpy.polynomial import Chebyshev, Polynomial
from scipy import special

from symptomkit.compiled import inlined

ZERO, HALF, ONE = f32(0), f32(0.5), f32(1)
_LOG_2 = f32(np.log(2))
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127
_ROOT_HALF_BITS = f32(np.sqrt(0.5)).view(np.int32)
_MILLS_LOW, _MILLS_HIGH, _MILLS_SLOPE = f32(-3), f32(4), f32(0.95)


def _polynomial(function: Callable[[Any], Any], degree: int, low: Any, high: Any) -> Callable[[f32], f32]:
    """A compiled polynomial of odd degree that is close to `function` from low to high."""
    series = Chebyshev.interpolate(function, degree, domain=[low, high]).convert(kind=Polynomial)
    (top_even, top_odd), *rest = map(tuple, series.coef.astype(f32).reshape(-1, 2)[::-1])
    pairs = tuple(rest)

    @inlined
    def evaluate(x: f32) -> f32:
        # Horner's rule on the even and the odd powers apart, which the processor can overlap.
        even, odd, square = top_even, top_odd, x * x
        for next_even, next_odd in pairs:
            even, odd = even * square + next_even, odd * square + next_odd
        return even + odd * x

    return evaluate


_exp2 = _polynomial(np.exp2, 5, -0.5, 0.5)
_log1p_ratio = _polynomial(lambda x: np.log1p(x) / x, 7, np.sqrt(0.5) - 1, np.sqrt(2) - 1)
# Phi(-x) exp(x^2 / 2) / t is nearly constant in t = 3 / (3 + x).
_scaled_tail = _polynomial(lambda t: special.erfcx((3 / t - 3) / np.sqrt(2)) / (2 * t), 7, 0, 1)
_mills_root = _polynomial(
    lambda z: (np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2))) ** 0.25, 7, _MILLS_LOW, _MILLS_HIGH
)


@inlined
def exp(x: f32) -> f32:
    """Saturates at 2^-60 and 2^60, so that products of results neither overflow nor go subnormal."""
    power = min(max(x / _LOG_2, f32(-60)), f32(60))
    whole = np.floor(power + HALF)
    return _exp2(power - whole) * np.int32((np.int32(whole) + _EXPONENT_BIAS) << _MANTISSA_BITS).view(f32)


@inlined
def log(x: f32) -> f32:
    """For positive x."""
    bits = f32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS)
    excess = np.int32(bits - (exponent << _MANTISSA_BITS)).view(f32) - ONE
    return f32(exponent) * _LOG_2 + excess * _log1p_ratio(excess)


@inlined
def normal_cdf(z: f32) -> tuple[f32, f32]:
    """Phi(z) and log Phi(z), each to about six digits."""
    t = f32(3) / (f32(3) + abs(z))
    scaled, log_density = t * _scaled_tail(t), -HALF * z * z
    tail = scaled * exp(log_density)
    below = z < ZERO
    return tail if below else ONE - tail, log(scaled if below else ONE - tail) + (
        log_density if below else ZERO
    )


@inlined
def mills(z: f32) -> f32:
    """The slope of log Phi. It only steers proposals, but its errors add up over a long diary's cells."""
    root = _mills_root(max(z, _MILLS_LOW)) if z < _MILLS_HIGH else ZERO
    square = root * root
    return square * square + _MILLS_SLOPE * max(_MILLS_LOW - z, ZERO)
