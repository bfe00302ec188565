"""Importing this lets skl2onnx's `to_onnx` take fastlin's estimators, alone or in a Pipeline.

graph      writes ONNX nodes as calls
scores     the scores of the linear and the kernel models
classes    from scores to labels and probabilities
models     an estimator's outputs, named as skl2onnx names those of scikit-learn's own
tables     TableEncoder
"""

from fastlin.extras import import_extra

import_extra("skl2onnx", "onnx")

from fastlin.onnx import models, tables  # noqa: E402

models.register()
tables.register()
