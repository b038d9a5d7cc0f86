"""The `keras-geo` command. It imports keras_geo, and so Keras, only once it has work to do."""
