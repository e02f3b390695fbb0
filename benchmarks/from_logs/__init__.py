"""From a log to gains, on drawn plants that the model set does not contain."""
