"""Runs a test once for each way of protecting files, or where a way is forbidden."""

import ctypes
import struct
import subprocess

import pytest

HAS_NAMESPACES = subprocess.run("unshare -rm true", shell=True, capture_output=True).returncode == 0
needs_namespaces = pytest.mark.skipif(not HAS_NAMESPACES, reason="user namespaces are forbidden")
each_way = pytest.mark.parametrize(
    "way", ["redirect", pytest.param("overlay", marks=needs_namespaces)]
)
UNSHARE, PTRACE = 272, 101


def forbidding(*calls):
    """For preexec_fn: a seccomp filter, as a container has."""
    code = [(0x20, 0, 0, 0)]
    for call in calls:
        code += [(0x15, 0, 1, call), (0x06, 0, 0, 0x50001)]
    code.append((0x06, 0, 0, 0x7FFF0000))
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in code))

    def install():
        prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
        assert prctl(38, word(1), word(0), word(0), word(0)) == 0
        assert prctl(22, word(2), struct.pack("HP", len(code), ctypes.addressof(program))) == 0

    return {"preexec_fn": install}
