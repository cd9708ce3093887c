"""The TensorRT GPU backend. Only `builder`, `runner` and `engines` require the tensorrt package."""
