"""What the linear estimators share."""

from copy import deepcopy
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastlin.data.matrices import Array, is_sparse
from fastlin.estimators.base import Classifier
from fastlin.models.linear import LinearModel
from fastlin.models.multilabel import MultilabelModel
from fastlin.training.fit import Fit
from fastlin.training.labels import is_multilabel
from fastlin.training.linear import train_linear
from fastlin.training.linear_settings import LinearSettings
from fastlin.training.multilabel import train_multilabel


class LinearClassifier(Classifier):
    coef_: Any
    intercept_: Any
    _has_probabilities: ClassVar[bool] = True
    _takes_multilabel: ClassVar[bool] = False
    _multilabel = _sparse_labels = _needs_offset = False  # of the last fit

    @property
    def model_(self) -> LinearModel:
        """The fitted attributes as a model, which shares their memory."""
        attributes = vars(self)
        if "coef_" not in attributes:
            check_is_fitted(self, "coef_")
        coef = self._dense_coef()
        classes, intercept = np.asarray(self.classes_), np.ascontiguousarray(self.intercept_, float)
        if (
            coef.ndim != 2
            or len(classes) not in (len(coef), max(len(coef), 2))
            or len(intercept) not in (1, len(coef))
        ):
            raise ValueError(
                f"coef_ {coef.shape} and intercept_ {intercept.shape} do not have the shapes for "
                f"{len(classes)} classes."
            )
        if len(intercept) != len(coef):
            intercept = np.repeat(intercept, len(coef))
        link = "softmax" if coef.shape[0] > 1 and not self._multilabel else "logistic"
        link = link if self._has_probabilities else "none"
        fields = classes, coef, intercept, link, attributes.get("feature_names_in_")
        options: dict[str, Any] = {"n_jobs": self.n_jobs, "needs_offset": self._needs_offset}
        if self._multilabel:
            return MultilabelModel(*fields, **options, sparse_labels=self._sparse_labels)
        return LinearModel(*fields, **options)

    def decision_function(self, X: Any) -> Array:
        """A score per class; for two classes, one score that is positive for `classes_[1]`."""
        return self._model_for(X).decision_function(X)

    def predict(self, X: Any) -> Array:
        """The class with the highest score; or for multilabel, zeros and ones."""
        return self._model_for(X).predict(X)

    def sparsify(self) -> Self:
        """Stores `coef_` as a sparse matrix."""
        from scipy.sparse import csr_matrix

        self.coef_ = csr_matrix(self.model_.coef)
        return self

    def densify(self) -> Self:
        """Stores `coef_` as an array."""
        self.coef_ = self.model_.coef
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self._takes_multilabel
        return tags

    def _dense_coef(self) -> Array:
        """`coef_` as lines of float64, also after `sparsify` or an assignment."""
        coef = np.asarray(self.coef_.toarray() if is_sparse(self.coef_) else self.coef_, float)
        return coef[None] if coef.ndim == 1 else coef

    def _train(
        self, X: Any, y: Any, settings: LinearSettings, sample_weight: Any, offset: Any = None
    ) -> Fit[Any]:
        start = None
        if self.warm_start and "coef_" in vars(self):  # it may have been assigned, with no fit
            coef = np.atleast_2d(self._dense_coef())
            intercept = np.zeros(len(coef)) + getattr(self, "intercept_", 0.0)
            start = LinearModel(np.empty(0), coef.astype(float), intercept, "none")
        y = self._check_training_data(X, y)
        if self._takes_multilabel and getattr(y, "ndim", 2) == 2 and is_multilabel(y):
            return train_multilabel(X, y, settings, sample_weight, start, offset)
        return train_linear(X, y, settings, sample_weight, start, offset)

    def _adopt_linear(self, fit: Fit[LinearModel], y: Any, **own: Any) -> None:
        model = fit.model
        own |= {"coef_": model.coef, "intercept_": model.intercept}
        own["_needs_offset"], own["_multilabel"] = model.needs_offset, model.task == "multilabel"
        if own["_multilabel"]:
            own["_sparse_labels"] = cast(MultilabelModel, model).sparse_labels
            self._keep(fit, model.coef.shape[1], classes_=model.classes, **own)
        else:
            self._adopt(fit, y, model.coef.shape[1], **own)

    def _fill_twin(self, twin: Any) -> Any:
        """Copies the fitted attributes into one of scikit-learn's own estimators."""
        model = self.model_
        if model.needs_offset:
            raise ValueError("The model was fitted with an offset, which scikit-learn's lack.")
        if self._multilabel:
            raise ValueError("The model is multilabel, which scikit-learn's linear models are not.")
        twin.coef_, twin.intercept_ = model.coef.copy(), model.intercept.copy()
        if len(model.coef) == 2:  # scikit-learn has one line for two classes
            twin.coef_, twin.intercept_ = np.diff(model.coef, axis=0), np.diff(model.intercept)
        for name in ("classes_", "n_features_in_", "feature_names_in_", "n_iter_"):
            if hasattr(self, name):
                setattr(twin, name, deepcopy(getattr(self, name)))
        return twin
