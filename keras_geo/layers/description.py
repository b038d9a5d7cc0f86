"""The layer that lets a model say what its input is."""

from typing import Any, Self

import keras

from keras_geo._backend import full_precision
from keras_geo.geometry import Geometry, geometry_from_config, geometry_to_config, is_storable


@keras.saving.register_keras_serializable("keras_geo")
class Described(keras.layers.Layer):
    """Passes its input on, and keeps its geometry and its columns' names for explanations.

    A geometry of a user's own class is not saved with the model.
    """

    def __init__(self, geometry: Geometry | None, names: Any = None, **kwargs: Any) -> None:
        super().__init__(**{"dtype": full_precision(), "name": "geometry", **kwargs})
        # Keras would walk through every name whenever it lists the model's layers.
        self.__dict__.update(geometry=geometry, names=names and tuple(names))
        self.supports_masking = self.built = True

    def call(self, inputs: Any) -> Any:
        return inputs

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        geometry = geometry_to_config(self.geometry) if is_storable(self.geometry) else None
        return {
            **super().get_config(),
            "geometry": geometry,
            "names": self.names and list(self.names),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        geometry = config["geometry"] and geometry_from_config(config["geometry"])
        return cls(**{**config, "geometry": geometry})
