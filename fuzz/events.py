"""TensorBoard's event files. An input lists events as fields, and they get their framing here."""

from contextlib import suppress
from random import Random

from google.protobuf.message import DecodeError

from fuzz import files, graphs, uses
from fuzz.messages import mutate_message
from fuzz.wire import field
from graphcore import errors
from graphcore._core.wire.reader import top_fields
from graphcore.compat.records import tf_record_iterator
from graphcore.files.records import framed, starts_with_record
from graphcore.messages import Event


def _events(data: bytes) -> list[bytes]:
    with suppress(ValueError):
        return [bytes(one) for _, one in top_fields(memoryview(data), 100)[0] if isinstance(one, memoryview)]
    return []


def _file(data: bytes) -> bytes:
    """An input that has its framing already stays as it is, so that the framing can be damaged too."""
    return data if starts_with_record(data) else b"".join(b"".join(framed(one)) for one in _events(data))


def _any_event(random: Random) -> bytes:
    event, roll = Event(wall_time=1.0), random.random()
    if roll < 0.5:
        event.graph_def = graphs.generate(random)
    elif roll < 0.7:
        event.meta_graph_def = files.generate(random)
    else:
        mutate_message(random, event)
    return bytes(event.SerializeToString())


def generate(random: Random) -> bytes:
    first = Event(wall_time=1.0, file_version="brain.Event:2").SerializeToString()
    return b"".join(field(1, one) for one in [first, _any_event(random), _any_event(random)])


def mutate(random: Random, data: bytes) -> bytes:
    roll = random.random()
    if starts_with_record(data) or roll < 0.1:
        return _file(data)[: random.choice([None, random.randrange(len(data) + 1)])]
    events = _events(data) or [b""]
    at = random.randrange(len(events))
    if roll < 0.3:
        events[at : at + random.randint(0, 1)] = [_any_event(random)]
    else:
        with suppress(DecodeError):
            event = Event.FromString(events[at])
            if event.graph_def and roll < 0.6:
                event.graph_def = graphs.mutate(random, event.graph_def)
            else:
                mutate_message(random, event)
            events[at] = event.SerializeToString()
    return b"".join(field(1, one) for one in events)


def check(data: bytes) -> None:
    with uses.scratch_folder() as folder:
        path = folder / "events.out.tfevents.1"
        path.write_bytes(content := _file(data))
        with suppress(errors.DataLossError):
            records = list(tf_record_iterator(path))
            assert b"".join(part for one in records for part in framed(one)) == content, "records were lost"
        uses.use_file(folder if len(data) % 2 else path, data)
