"""What pmud keeps in the kernel, as bpftool has it."""
import json
import subprocess


def bpftool(*arguments):
    return json.loads(subprocess.check_output(["bpftool", "--json", *map(str, arguments)]))


def bytes_of_objects():
    """One size for each map and program of any pmud, whether or not it has a descriptor of it."""
    return [each["bytes_memlock"] for kind in ("map", "prog") for each in bpftool(kind, "show")
            if each.get("name", "").startswith("pmud_")]
