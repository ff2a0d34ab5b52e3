"""Keras's LSTM layer, with a faster loop for TensorFlow on a CPU."""

from typing import TYPE_CHECKING, Any

import numpy as np

from aodgrid.core.blas import one_blas_thread
from aodgrid.kernels.lstm import Recurrence
from aodgrid.models.neural.backend import is_tensorflow_on_cpu, load_keras

if TYPE_CHECKING:
    from keras import KerasTensor

keras = load_keras()


@keras.saving.register_keras_serializable("aodgrid")
class LSTM(keras.layers.LSTM):  # type: ignore[name-defined]
    """It has the options, the weights and the results of Keras's layer.

    On a CPU, TensorFlow runs dozens of small operations at each step, and traces their loop and its gradient
    for each new model. This runs `Recurrence` as one operation instead. Other back ends, GPUs and the options
    that `Recurrence` lacks get Keras's own loop.
    """

    def call(
        self,
        sequences: "KerasTensor",
        initial_state: "list[KerasTensor] | None" = None,
        mask: "KerasTensor | None" = None,
        training: bool = False,
    ) -> "KerasTensor":
        if initial_state is not None or mask is not None or not self._is_plain():
            return super().call(sequences, initial_state=initial_state, mask=mask, training=training)
        cell = self.cell
        weights = keras.ops.concatenate([cell.recurrent_kernel, cell.kernel, cell.bias[None]])
        outputs = self._run(keras.ops.flip(sequences, 1) if self.go_backwards else sequences, weights)
        return outputs if self.return_sequences else keras.ops.squeeze(outputs, 1)

    def _is_plain(self) -> bool:
        activations = keras.activations
        return (
            is_tensorflow_on_cpu()
            and self.activation in (activations.tanh, activations.relu)
            and self.recurrent_activation is activations.sigmoid
            and self.use_bias
            and self.compute_dtype == "float32"
            and not (self.dropout or self.recurrent_dropout or self.stateful or self.return_state)
        )

    def _run(self, sequences: "KerasTensor", weights: "KerasTensor") -> "KerasTensor":
        """The outputs of every step, or of the last alone, as an operation that has a gradient."""
        import tensorflow as tf

        recurrence = Recurrence(self.units, self.activation is keras.activations.relu)
        first = 0 if self.return_sequences else -1
        shape = (sequences.shape[0], sequences.shape[1] if self.return_sequences else 1, self.units)

        def forward(inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
            with one_blas_thread:
                return recurrence.forward(inputs, weights)[:, first:].copy()

        def backward(upstream: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            with one_blas_thread:
                return recurrence.backward(upstream, weights)

        @tf.custom_gradient
        def run(inputs: "KerasTensor", weights: "KerasTensor") -> tuple["KerasTensor", Any]:
            outputs = tf.ensure_shape(tf.numpy_function(forward, [inputs, weights], tf.float32), shape)

            def gradients(upstream: "KerasTensor") -> list["KerasTensor"]:
                with tf.control_dependencies([outputs]):
                    joined, of_sums = tf.numpy_function(backward, [upstream, weights], [tf.float32] * 2)
                # TensorFlow drops the first product where nothing before this layer learns.
                of_inputs = tf.matmul(weights[self.units : -1], of_sums)
                of_inputs = tf.transpose(tf.reshape(of_inputs, tf.reverse(tf.shape(inputs), [0])))
                of_weights = tf.matmul(joined, of_sums, transpose_b=True)
                return [tf.ensure_shape(of_inputs, inputs.shape), tf.ensure_shape(of_weights, weights.shape)]

            return outputs, gradients

        return run(sequences, weights)
