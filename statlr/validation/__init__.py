"""How well a fit predicts: metrics, resampling and the selection of terms."""
