"""Device names such as "/job:worker/task:1/device:GPU:0", taken apart and put together."""

from graphcore._core.views.device_spec import DeviceSpec, canonical_name

__all__ = ["DeviceSpec", "canonical_name"]
