"""Device names such as "/job:worker/task:1/device:GPU:0", taken apart and put together."""

from libc.string cimport memchr

from graphcore._core.base.span cimport Span, after, span, spells, text_of, text_span

cdef tuple FIELDS = ("job", "replica", "task", "device_type", "device_index")
# These may be written without "device:", in any case, as in "/gpu:0".
cdef frozenset SHORTHAND_TYPES = frozenset(["CPU", "GPU", "TPU", "EPU", "CUSTOM"])


cdef class DeviceSpec:
    """A device name in parts, any of which may be None for "not specified"."""

    cdef object _job, _replica, _task, _device_type, _device_index
    cdef str spelled  # It is None until `to_string` is asked, and again after each change.

    def __init__(self, job=None, replica=None, task=None, device_type=None, device_index=None):
        self._job, self._replica, self._task = as_text(job), as_number(replica), as_number(task)
        self._device_type, self._device_index = as_device_type(device_type), as_number(device_index)
        self.spelled = None

    @property
    def job(self):
        """The name of the job, such as "worker"."""
        return self._job

    @job.setter
    def job(self, value):
        self._job, self.spelled = as_text(value), None

    @property
    def replica(self):
        """The number of the job's replica."""
        return self._replica

    @replica.setter
    def replica(self, value):
        self._replica, self.spelled = as_number(value), None

    @property
    def task(self):
        """The number of the task."""
        return self._task

    @task.setter
    def task(self, value):
        self._task, self.spelled = as_number(value), None

    @property
    def device_type(self):
        """The kind of device, such as "GPU"."""
        return self._device_type

    @device_type.setter
    def device_type(self, value):
        self._device_type, self.spelled = as_device_type(value), None

    @property
    def device_index(self):
        """The number of the device among those of its kind."""
        return self._device_index

    @device_index.setter
    def device_index(self, value):
        self._device_index, self.spelled = as_number(value), None

    @classmethod
    def from_string(cls, spec):
        """Parses a name such as "/job:worker/device:GPU:0"."""
        return as_class(parse(spec), cls)

    def parse_from_string(self, spec):
        """Sets every part from `spec`, and returns this object."""
        DeviceSpec.__init__(self, *parts_of(parse(spec)))
        return self

    cpdef str to_string(self):
        """Spells the parts that are specified, as in "/job:worker/device:GPU:0"."""
        if self.spelled is not None:
            return self.spelled
        text = "" if self._job is None else f"/job:{self._job}"
        if self._replica is not None:
            text = f"{text}/replica:{self._replica}"
        if self._task is not None:
            text = f"{text}/task:{self._task}"
        if self._device_type is not None:
            index = "*" if self._device_index is None else self._device_index
            text = f"{text}/device:{self._device_type}:{index}"
        self.spelled = text
        return text

    def replace(self, **kwargs):
        """A copy with the given parts changed."""
        return type(self)(**dict(zip(FIELDS, parts_of(self)), **kwargs))

    def make_merged_spec(self, dev):
        """A copy in which each part that `dev` specifies wins."""
        cdef DeviceSpec merged = DeviceSpec.__new__(DeviceSpec)
        merge(merged, self)
        merge(merged, dev)
        return as_class(merged, type(self))

    def merge_from(self, dev):
        """Takes each part that `dev` specifies."""
        merge(self, dev)

    def __eq__(self, other):
        return isinstance(other, DeviceSpec) and shown_parts(self) == shown_parts(other)

    def __hash__(self):
        return hash(DeviceSpec.to_string(self))

    def __repr__(self):
        return f"<DeviceSpec({', '.join([f'{field}={getattr(self, field)}' for field in FIELDS])})>"

    def __reduce__(self):
        return type(self), parts_of(self), getattr(self, "__dict__", None)


def canonical_name(device):
    """The full spelling of a device: "/gpu:0" gives "/device:GPU:0", and None gives ""."""
    return (parse(device) if device is None or isinstance(device, str) else device).to_string()


cdef object as_text(value):
    return None if value is None else str(value)


cdef object as_number(value):
    return None if value is None else int(value)


cdef object as_device_type(value):
    text = as_text(value)
    return text.upper() if text in ("cpu", "gpu") else text


cdef tuple parts_of(DeviceSpec spec):
    return spec._job, spec._replica, spec._task, spec._device_type, spec._device_index


cdef tuple shown_parts(DeviceSpec spec):
    """Gives the parts that the device's name shows. An index without a type is not among them."""
    index = None if spec._device_type is None else spec._device_index
    return spec._job, spec._replica, spec._task, spec._device_type, index


cdef object as_class(DeviceSpec spec, cls):
    return spec if cls is DeviceSpec else cls(**dict(zip(FIELDS, parts_of(spec))))


cdef int merge(DeviceSpec spec, other) except -1:
    if not isinstance(other, DeviceSpec):  # It may be TensorFlow's.
        other = DeviceSpec(*[getattr(other, field) for field in FIELDS])
    winner, spec.spelled = <DeviceSpec>other, None
    spec._job = either(winner._job, spec._job)
    spec._replica = either(winner._replica, spec._replica)
    spec._task = either(winner._task, spec._task)
    spec._device_type = either(winner._device_type, spec._device_type)
    spec._device_index = either(winner._device_index, spec._device_index)
    return 0


cdef inline object either(first, second):
    return second if first is None else first


cdef DeviceSpec parse(name):
    cdef DeviceSpec spec = DeviceSpec.__new__(DeviceSpec)
    if not name:
        return spec
    if not isinstance(name, str):
        raise TypeError(f"A device's name is text, not the {type(name).__name__} {name!r}.")
    rest = text_span(<str>name)
    while rest.size > 0:
        parse_piece(spec, take_until(&rest, c"/"), name)
    return spec


cdef int parse_piece(DeviceSpec spec, Span piece, name) except -1:
    cdef Span[4] words
    cdef int count = 0
    rest = piece
    while rest.size >= 0 and count < 4:
        words[count] = take_until(&rest, c":")
        count += 1
    if not words[0].size:
        return 0
    if count == 2 and spells(words[0], "job"):
        spec._job = text_of(words[1])
    elif count == 2 and spells(words[0], "replica"):
        spec._replica = parse_number(words[1], name)
    elif count == 2 and spells(words[0], "task"):
        spec._task = parse_number(words[1], name)
    else:
        if count == 3 and spells(words[0], "device"):
            device_type = as_device_type(text_of(words[1]))
        else:
            device_type = text_of(words[0]).upper()
            if count > 2 or device_type not in SHORTHAND_TYPES:
                raise ValueError(
                    f"In the device {name!r}, {text_of(piece)!r} is no job, replica, task or device."
                )
        if spec._device_type is not None:
            raise ValueError(f"The device {name!r} names more than one type of device.")
        spec._device_type = device_type
        if count > 1 and not spells(words[count - 1], "*"):
            spec._device_index = parse_number(words[count - 1], name)
    return 0


cdef Span take_until(Span* rest, char separator) noexcept:
    """Takes the bytes before the separator, and skips it. Without one, the size of `rest` becomes -1."""
    found = <const unsigned char*>memchr(rest.data, separator, rest.size)
    taken = rest[0] if found == NULL else span(rest.data, found - rest.data)
    rest[0] = after(rest[0], taken.size + 1)
    return taken


cdef object parse_number(Span digits, name):
    text = text_of(digits)
    try:
        return int(text)
    except ValueError:
        raise ValueError(f"In the device {name!r}, {text!r} should be a number.") from None
