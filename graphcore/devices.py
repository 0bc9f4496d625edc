"""Device names such as "/job:worker/task:1/device:GPU:0", taken apart and put together."""

from __future__ import annotations

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any

_FIELDS = ("job", "replica", "task", "device_type", "device_index")
# These may be written without "device:", in any case, as in "/gpu:0".
_SHORTHAND_TYPES = ("CPU", "GPU", "TPU", "EPU", "CUSTOM")


class DeviceSpec:
    """A device name in parts, any of which may be None for "not specified"."""

    __slots__ = _FIELDS
    job: str | None
    replica: int | None
    task: int | None
    device_type: str | None
    device_index: int | None

    def __init__(
        self,
        job: str | None = None,
        replica: int | None = None,
        task: int | None = None,
        device_type: str | None = None,
        device_index: int | None = None,
    ) -> None:
        self.job = job
        self.replica = replica
        self.task = task
        self.device_type = device_type
        self.device_index = device_index

    def __setattr__(self, field: str, value: Any) -> None:
        if value is not None:
            value = str(value) if field in ("job", "device_type") else int(value)
        if field == "device_type" and value in ("cpu", "gpu"):
            value = value.upper()
        super().__setattr__(field, value)

    @classmethod
    def from_string(cls, spec: str | None) -> DeviceSpec:
        return cls(**_parse(spec or ""))

    def parse_from_string(self, spec: str | None) -> DeviceSpec:
        """Sets every part from `spec`, and returns this object."""
        parts = _parse(spec or "")
        for field in _FIELDS:
            setattr(self, field, parts.get(field))
        return self

    def to_string(self) -> str:
        text = "".join(f"/{field}:{part}" for field, part in self._parts().items() if field in _FIELDS[:3])
        if self.device_type is not None:
            text += f"/device:{self.device_type}:{'*' if self.device_index is None else self.device_index}"
        return text

    def replace(self, **kwargs: Any) -> DeviceSpec:
        """A copy with the given parts changed."""
        return type(self)(**self._parts() | kwargs)

    def make_merged_spec(self, dev: DeviceSpec) -> DeviceSpec:
        """A copy in which each part that `dev` specifies wins."""
        return self.replace(**DeviceSpec._parts(dev))

    def merge_from(self, dev: DeviceSpec) -> None:
        """Takes each part that `dev` specifies."""
        for field, part in DeviceSpec._parts(dev).items():
            setattr(self, field, part)

    def _parts(self) -> dict[str, Any]:
        return {field: part for field in _FIELDS if (part := getattr(self, field)) is not None}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DeviceSpec) and self.to_string() == other.to_string()

    def __hash__(self) -> int:
        return hash(self.to_string())

    def __repr__(self) -> str:
        return f"<DeviceSpec({', '.join(f'{field}={getattr(self, field)}' for field in _FIELDS)})>"


def canonical_name(device: str | DeviceSpec | None) -> str:
    """The full spelling of a device: "/gpu:0" gives "/device:GPU:0", and None gives ""."""
    if device is None or isinstance(device, str):
        device = DeviceSpec.from_string(device)
    return device.to_string()


def _parse(spec: str) -> dict[str, Any]:
    parts: dict[str, Any] = {}
    for piece in spec.split("/"):
        match piece.split(":"):
            case ["", *_]:
                continue
            case ["job", name]:
                parts["job"] = name
                continue
            case ["replica" | "task" as field, number]:
                parts[field] = _parse_number(number, spec)
                continue
            case ["device", device_type, index]:
                pass
            case [shorthand, *rest] if shorthand.upper() in _SHORTHAND_TYPES and len(rest) <= 1:
                device_type, index = shorthand.upper(), rest[0] if rest else "*"
            case _:
                raise ValueError(f"In the device {spec!r}, {piece!r} is no job, replica, task or device.")
        if "device_type" in parts:
            raise ValueError(f"The device {spec!r} names more than one type of device.")
        parts["device_type"] = device_type
        parts["device_index"] = None if index == "*" else _parse_number(index, spec)
    return parts


def _parse_number(text: str, spec: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise ValueError(f"In the device {spec!r}, {text!r} should be a number.") from None
