"""RANDOM_MULTINOMIAL. A sample is judged by its frequencies, against the softmax of the input.

Few, skewed classes keep a uniform, constant or counting sample from passing. The tolerance is
over six standard deviations of a frequency, so a right driver does not fail by chance.
"""

import math

SAMPLES, TOLERANCE = 8000, 0.035


def probe(name, probabilities, shift=0):
    shape = [len(probabilities), len(probabilities[0])]
    logits = Input("logits", ("TENSOR_FLOAT32", shape))
    output = Output("output", ("TENSOR_INT32", [shape[0], SAMPLES]))
    Model().Operation("RANDOM_MULTINOMIAL", logits, SAMPLES, [1234, 77]).To(output)
    # Logits are rounded to what float16 holds. The output is one sample that would pass.
    scores = [round((math.log(p) + shift) * 32) / 32 for row in probabilities for p in row]
    sample = [
        i for row in probabilities for i, p in enumerate(row) for _ in range(round(p * SAMPLES))
    ]
    example = Example({logits: scores, output: sample}, name=name)
    example.WithMultinomialDistributionTolerance(TOLERANCE).AddVariations("float16")


probe("one_row", [[0.1, 0.65, 0.25]])
probe("one_row_not_normalized", [[0.2, 0.05, 0.15, 0.6]], shift=5)
probe(
    "rows_differ", [[0.7, 0.2, 0.05, 0.05], [0.05, 0.1, 0.25, 0.6], [0.1, 0.6, 0.3 - 0.001, 0.001]]
)
