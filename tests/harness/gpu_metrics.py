"""Builds gpu_metrics tables from the fields of the driver's structs, in their order and sizes."""
import struct

HEAD = "temperature:3H power:H activity:2H "
LINK = "link:4H gfx_activity:I mem_activity:I bandwidth:2Q recovery:Q replay:Q rollover:Q "
XGMI = "read:8Q written:8Q"
THROTTLING = ("energy:Q clock:Q ticks:I prochot:I ppt:I socket_thm:I vr_thm:I hbm_thm:I lock:I "
              + LINK + "nak_sent:I nak_rcvd:I " + XGMI)
# Each as far as pmud reads, with its whole size.
STRUCTS = {
    0: (80, ""),
    3: (120, "temperature:6H activity:3H power:H energy:Q clock:Q averages:7H clocks:7H throttle:I "
        "fan:H link:2H padding:H gfx_activity:I mem_activity:I hbm:4H timestamp:Q"),
    4: (288, HEAD + "vcn:4H energy:Q clock:Q throttle:I lock:I " + LINK + XGMI),
    5: (360, HEAD + "vcn:4H jpeg:32H energy:Q clock:Q throttle:I lock:I " + LINK
        + "nak_sent:I nak_rcvd:I " + XGMI),
    6: (1664, HEAD + THROTTLING),
    7: (2208, HEAD + "bandwidth:Q " + THROTTLING),
    8: (3872, HEAD + "bandwidth:Q " + THROTTLING)}
# Revision 1.9 names each field by a number.
ATTRIBUTES = {"energy": (7, "Q"), "ticks": (9, "I"), "prochot": (10, "I"), "ppt": (11, "I"),
              "socket_thm": (12, "I"), "vr_thm": (13, "I"), "hbm_thm": (14, "I"),
              "gfx_activity": (20, "I"), "mem_activity": (21, "I"), "recovery": (24, "Q"),
              "replay": (25, "Q"), "rollover": (26, "Q"), "nak_sent": (27, "I"),
              "nak_rcvd": (28, "I"), "read": (29, "Q"), "written": (30, "Q")}


def listed(value):
    return value if isinstance(value, list) else [value]


def gpu_metrics(revision, **values):
    """The driver fills with 0xff what it does not set."""
    if revision == 9:
        body = b""
        for name, value in values.items():
            number, code = ATTRIBUTES[name]
            tag = len(listed(value)) | number << 10 | {"I": 4, "Q": 6}[code] << 20
            body += struct.pack(f"=Q{len(listed(value))}{code}", tag, *listed(value))
        return struct.pack("HBBi", 8 + len(body), 1, 9, len(values)) + body

    size, fields = STRUCTS[revision]
    data = bytearray(struct.pack("HBB", size, 1, revision) + b"\xff" * (size - 4))
    layout = "I"
    for name, code in (field.split(":") for field in fields.split()):
        layout += code
        offset = struct.calcsize(layout) - struct.calcsize(code)
        value = listed(values.get(name, []))
        struct.pack_into(f"{len(value)}{code[-1]}", data, offset, *value)
    return bytes(data)
