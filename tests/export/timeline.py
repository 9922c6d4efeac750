"""Decodes a timeline with Perfetto's own schema, and holds it to the rules of that format."""

from collections import defaultdict
from dataclasses import dataclass, field

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TracePacket, TrackEvent

TABLES = [
    "event_categories",
    "event_names",
    "debug_annotation_names",
    "debug_annotation_string_values",
]


@dataclass
class Slice:
    group: str
    row: str
    track: int
    category: str
    name: str
    start: int
    arguments: dict
    end: int | None = None
    parent: "Slice | None" = None
    # The slice whose arrow ends here.
    cause: "Slice | None" = field(default=None, repr=False)


def read(path):
    """The slices, in order of their start."""
    trace = Trace.FromString(path.read_bytes())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size, "a field is not in Perfetto's schema"
    assert trace.packet[0].sequence_flags == TracePacket.SEQ_INCREMENTAL_STATE_CLEARED

    tracks, strings, events = {}, {table: {} for table in TABLES}, []
    for packet in trace.packet:
        assert packet.trusted_packet_sequence_id != 0
        for table in TABLES:
            for entry in getattr(packet.interned_data, table):
                assert entry.iid not in strings[table]
                text = entry.str.decode() if table.endswith("values") else entry.name
                strings[table][entry.iid] = text
        if packet.HasField("track_descriptor"):
            assert packet.track_descriptor.uuid not in tracks
            tracks[packet.track_descriptor.uuid] = packet.track_descriptor
        if packet.HasField("track_event"):
            assert packet.HasField("timestamp")
            assert packet.sequence_flags == TracePacket.SEQ_NEEDS_INCREMENTAL_STATE
            events.append((packet.timestamp, packet.track_event, begun(packet, tracks, strings)))
    # Perfetto sorts by time, keeping the order of the file within one moment.
    return pair(sorted(events, key=lambda event: event[0]))


def begun(packet, tracks, strings):
    event = packet.track_event
    track = tracks[event.track_uuid]
    if event.type == TrackEvent.TYPE_SLICE_END:
        return None
    arguments = {}
    for argument in event.debug_annotations:
        kind = argument.WhichOneof("value")
        value = getattr(argument, kind)
        if kind == "string_value_iid":
            value = strings["debug_annotation_string_values"][value]
        arguments[strings["debug_annotation_names"][argument.name_iid]] = value
    return Slice(
        group=tracks[track.parent_uuid or track.uuid].name,
        row=track.name,
        track=track.uuid,
        category=strings["event_categories"][event.category_iids[0]],
        name=strings["event_names"][event.name_iid],
        start=packet.timestamp,
        arguments=arguments,
    )


def pair(events):
    """An end closes its track's innermost slice, so crossed slices come out with wrong lengths."""
    stacks, arrows, slices = defaultdict(list), {}, []
    for time, event, new in events:
        stack = stacks[event.track_uuid]
        if new:
            new.parent = stack[-1] if stack else None
            slices.append(new)
            stack.append(new)
            arrows.update(dict.fromkeys(event.flow_ids, new))
            for flow in event.terminating_flow_ids:
                new.cause = arrows.pop(flow)
        if event.type != TrackEvent.TYPE_SLICE_BEGIN:
            stack.pop().end = time
    assert not any(stacks.values()), "a slice never ends"
    assert not arrows, "an arrow never ends"
    return slices
