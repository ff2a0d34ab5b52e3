"""An LSTM layer's pass over a batch of sequences, and its gradients by back-propagation through time.

The gates are in Keras's order: input i, forget f, candidate g and output o. With σ the logistic function and
a the activation, ``c = σ(f)·c' + σ(i)·a(g)`` and ``h = σ(o)·a(c)``, where c' is the previous step's c.
"""

from math import factorial, prod

import numpy as np

from aodgrid.kernels.arima.lanes import WIDTH, workspace
from aodgrid.kernels.jit import inner, lean

_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)

# The [13/12] Padé approximant of tanh is the odd part of a Bessel polynomial over its even part. Up to the
# limit it is as exact as float32, and unlike the C library's tanh it can be vectorised.
_BESSEL = [factorial(26 - k) / (factorial(13 - k) * factorial(k)) * 2**k for k in range(14)]
_EVEN, _ODD = (tuple(np.float32(x / _BESSEL[0]) for x in _BESSEL[first::2][::-1]) for first in (0, 1))
_LIMIT = np.float32(9)


class Recurrence:
    """Runs one layer from a state of zeros. It keeps the steps of the last `forward` for `backward`.

    Its arrays are ``(step, feature, sequence)``, so each gate of a step is one run of memory. They are used
    again for each batch of the same shape, so an object serves one thread at a time.
    """

    def __init__(self, units: int, relu: bool) -> None:
        self.units, self.relu = units, relu
        self._shape: tuple[int, ...] = ()

    def forward(self, inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The outputs ``(sequence, step, unit)`` for ``inputs(sequence, step, channel)``, as a view.

        The rows of ``weights`` are the recurrent kernel, the kernel and the bias.
        """
        if inputs.shape != self._shape:
            self._allocate(*inputs.shape)
        units, joined, gates, cells = self.units, self._joined, self._gates, self._cells
        joined[:-1, units:-1] = inputs.transpose(1, 2, 0)
        transposed = np.ascontiguousarray(weights.T)
        for step in range(len(gates)):
            # The first step has no earlier output to multiply.
            rows = slice(0 if step else units, None)
            np.matmul(transposed[:, rows], joined[step, rows], out=gates[step])
            output = joined[step + 1, :units].ravel()
            _advance(gates[step].reshape(4, -1), cells[step], cells[step + 1], output, self.relu)
        return joined[1:, :units].transpose(2, 0, 1)

    def backward(self, upstream: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the weights multiplied, X, and the gradients D of the sums, both ``(feature, step·sequence)``.

        ``upstream`` holds the gradients of the last steps' outputs. Those of the weights are ``X·Dᵀ``, and
        those of the inputs are ``kernel·D``.
        """
        units, gates, cells = self.units, self._gates, self._cells
        n_sequences, n_steps, _ = self._shape
        of_output, of_cell = np.zeros((units, n_sequences), np.float32), np.zeros_like(cells[0])
        for back, step in enumerate(reversed(range(n_steps)), 1):
            if back <= upstream.shape[1]:
                of_output += upstream[:, -back].T
            states = (cells[step], cells[step + 1], of_output.ravel(), of_cell)
            _retreat(gates[step].reshape(4, -1), *states, self.relu)
            self._of_sums[:, step] = gates[step]
            if step:
                np.matmul(weights[:units], gates[step], out=of_output)
        return self._joined[:-1].swapaxes(0, 1).reshape(len(weights), -1), self._of_sums.reshape(
            4 * units, -1
        )

    def _allocate(self, n_sequences: int, n_steps: int, n_channels: int) -> None:
        self._shape = (n_sequences, n_steps, n_channels)
        # What each step multiplies by the weights: the previous output, the input and a one.
        self._joined = _aligned_zeros(n_steps + 1, self.units + n_channels + 1, n_sequences)
        self._joined[:, -1] = 1
        self._cells = _aligned_zeros(n_steps + 1, self.units * n_sequences)
        self._gates = _aligned_zeros(n_steps, 4 * self.units, n_sequences)
        self._of_sums = _aligned_zeros(4 * self.units, n_steps, n_sequences)


def _aligned_zeros(*shape: int) -> np.ndarray:
    """Float32 that starts on a cache line. No vector then spans two, and TensorFlow needs no copy of it."""
    size = prod(shape)
    return workspace(size // (2 * WIDTH) + 1).view(np.float32)[:size].reshape(shape)


@inner(fastmath={"contract"}, forceinline=True)
def _tanh(x: np.float32) -> np.float32:
    x = _LIMIT if x > _LIMIT else x
    x = -_LIMIT if x < -_LIMIT else x
    square, odd, even = x * x, _ZERO, _ZERO
    for k in range(len(_ODD)):
        odd, even = odd * square + _ODD[k], even * square + _EVEN[k]
    return x * odd / even


@inner(fastmath={"contract"}, forceinline=True)
def _activation(x: np.float32, relu: bool) -> np.float32:
    return (_ZERO if x < _ZERO else x) if relu else _tanh(x)


@inner(fastmath={"contract"}, forceinline=True)
def _slope(activated: np.float32, relu: bool) -> np.float32:
    return (_ONE if activated > _ZERO else _ZERO) if relu else _ONE - activated * activated


@lean(fastmath={"contract"})
def _advance(gates: np.ndarray, before: np.ndarray, cell: np.ndarray, output: np.ndarray, relu: bool) -> None:
    """Turn one step's sums into its gates, in place, and write its cell state and its output."""
    i, f, g, o = gates[0], gates[1], gates[2], gates[3]
    for gate in (i, f, o):
        for n in range(len(gate)):
            gate[n] = _HALF + _HALF * _tanh(_HALF * gate[n])
    for n in range(len(g)):
        g[n] = _activation(g[n], relu)
    for n in range(len(g)):
        cell[n] = f[n] * before[n] + i[n] * g[n]
        output[n] = o[n] * _activation(cell[n], relu)


@lean(fastmath={"contract"})
def _retreat(
    gates: np.ndarray,
    before: np.ndarray,
    cell: np.ndarray,
    of_output: np.ndarray,
    of_cell: np.ndarray,
    relu: bool,
) -> None:
    """Replace one step's gates by the gradients of their sums, and move ``of_cell`` one step back."""
    i, f, g, o = gates[0], gates[1], gates[2], gates[3]
    for n in range(len(g)):
        activated = _activation(cell[n], relu)
        of_cell[n] += of_output[n] * o[n] * _slope(activated, relu)
        o[n] = of_output[n] * activated * o[n] * (_ONE - o[n])
    for n in range(len(g)):
        i[n], g[n] = of_cell[n] * g[n] * i[n] * (_ONE - i[n]), of_cell[n] * i[n] * _slope(g[n], relu)
    for n in range(len(g)):
        f[n], of_cell[n] = of_cell[n] * before[n] * f[n] * (_ONE - f[n]), of_cell[n] * f[n]
