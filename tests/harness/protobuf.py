"""Decodes Prometheus's protobuf format, and refuses what is not well formed."""
import itertools
import math
import struct
from dataclasses import dataclass, field

CONTENT_TYPE = ("application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily; "
                "encoding=delimited")


@dataclass
class Series:
    labels: dict
    value: float = None  # of a counter or a gauge
    start: float = None  # in Unix time
    count: int = None
    sum: float = None
    buckets: dict = None  # cumulative counts by bound, up to infinity
    schema: int = None  # None unless it is native
    zeros: int = None
    bins: dict = None  # counts by index; see index_of()


@dataclass
class Family:
    name: str
    help: str
    type: str
    unit: str
    series: list = field(default_factory=list)

    def only(self, **labels):
        found, = [series for series in self.series if labels.items() <= series.labels.items()]
        return found


def index_of(value):
    """Of the native bucket at schema 2."""
    return math.ceil(4 * math.log2(value))


class Reader:
    def __init__(self, data):
        self.data, self.position = data, 0

    def __bool__(self):
        return self.position < len(self.data)

    def take(self, n):
        self.position += n
        assert self.position <= len(self.data), "cut short"
        return self.data[self.position - n:self.position]

    def varint(self):
        value = 0
        for shift in range(0, 64, 7):
            byte, = self.take(1)
            value |= (byte & 127) << shift
            if byte < 128:
                return value
        raise AssertionError("a varint is too long")

    def delimited(self):
        return self.take(self.varint())

    def double(self):
        return struct.unpack("<d", self.take(8))[0]

    def signed(self):
        value = self.varint()
        return (value >> 1) ^ -(value & 1)


UINT, SINT, DOUBLE = (0, Reader.varint), (0, Reader.signed), (1, Reader.double)
TEXT = (2, lambda reader: reader.delimited().decode())


def message(**fields):
    """Each field is (number, type). One whose name ends in _list may be repeated."""
    names = {number: name for name, (number, _) in fields.items()}

    def read(outer):
        reader = Reader(outer.delimited())
        found = {name: [] for name in fields if name.endswith("_list")}
        while reader:
            number, wire_type = divmod(reader.varint(), 8)
            name = names[number]
            expected, read_value = fields[name][1]
            assert wire_type == expected, name
            if name.endswith("_list"):
                found[name].append(read_value(reader))
            else:
                assert name not in found
                found[name] = read_value(reader)
        return found

    return 2, read


TIME = message(seconds=(1, UINT), nanoseconds=(2, UINT))
HISTOGRAM = message(
    count=(1, UINT), sum=(2, DOUBLE), bucket_list=(3, message(count=(1, UINT), bound=(2, DOUBLE))),
    schema=(5, SINT), zero_threshold=(6, DOUBLE), zeros=(7, UINT),
    span_list=(12, message(offset=(1, SINT), length=(2, UINT))), delta_list=(13, SINT),
    start=(15, TIME))
SERIES = message(
    label_list=(1, message(name=(1, TEXT), value=(2, TEXT))), gauge=(2, message(value=(1, DOUBLE))),
    counter=(3, message(value=(1, DOUBLE), start=(3, TIME))), histogram=(7, HISTOGRAM))
FAMILY = message(name=(1, TEXT), help=(2, TEXT), type=(3, UINT), series_list=(4, SERIES),
                 unit=(5, TEXT))
TYPES = {0: "counter", 1: "gauge", 4: "histogram"}


def bins_of(histogram):
    indexes, end = [], 0
    for span in histogram["span_list"]:
        first = end + span["offset"]
        end = first + span["length"]
        indexes += range(first, end)
    return dict(zip(indexes, itertools.accumulate(histogram["delta_list"]), strict=True))


def series_of(fields, kind):
    assert set(fields) == {"label_list", kind}
    body = fields[kind]
    series = Series({label["name"]: label["value"] for label in fields["label_list"]},
                    **{key: body.get(key) for key in ("value", "count", "sum", "schema", "zeros")})
    if kind != "gauge":
        assert body["start"]["nanoseconds"] < 1e9
        series.start = body["start"]["seconds"] + body["start"]["nanoseconds"] / 1e9
    if kind == "histogram":
        series.buckets = {bucket["bound"]: bucket["count"] for bucket in body["bucket_list"]}
        series.buckets[math.inf] = series.count
    if series.schema is not None:
        assert body["zero_threshold"] > 0 and body["span_list"]
        series.bins = bins_of(body)
        for bound, count in series.buckets.items():
            assert count == series.zeros + sum(
                n for index, n in series.bins.items() if index <= 4 * math.log2(bound)), series
    return series


def decode(body):
    """The families by name. Asserts that each histogram's bins, buckets and count agree."""
    reader, families = Reader(body), {}
    while reader:
        fields = FAMILY[1](reader)
        kind = TYPES[fields["type"]]
        assert fields["series_list"] and fields["name"] not in families
        families[fields["name"]] = Family(
            fields["name"], fields["help"], kind, fields.get("unit"),
            [series_of(series, kind) for series in fields["series_list"]])
    return families
