"""A mark that runs a test once for each way of protecting files."""

import subprocess

import pytest

HAS_NAMESPACES = subprocess.run("unshare -rm true", shell=True, capture_output=True).returncode == 0
needs_namespaces = pytest.mark.skipif(not HAS_NAMESPACES, reason="user namespaces are forbidden")
each_way = pytest.mark.parametrize(
    "way", ["redirect", pytest.param("overlay", marks=needs_namespaces)]
)
