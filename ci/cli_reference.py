#!/usr/bin/env python3
"""Prints docs/reference/cli.md, from the `--help` of the program that is its argument."""

import re
import subprocess
import sys
from collections.abc import Iterator

Command = tuple[str, ...]

OPENING = """\
# Commands and flags

This page lists every command of `bench` with its flags, as `--help` prints them. For example,
`--threshold PERCENT [5%]` takes a percentage, and its default is in the brackets:

```sh
bench run --against main --threshold 2%
```

Every command also takes `--help`. The [exit status](../guides/gate.md#reading-the-result) is 0 if
nothing regressed. `ci/cli_reference.py` writes this page, so do not edit it.
"""


def helps(program: str, command: Command = ()) -> Iterator[tuple[Command, str]]:
    """Yields the help of a command, and then that of each of its subcommands."""
    text = subprocess.check_output([program, *command, "--help"], text=True)
    yield command, text
    _, _, subcommands = text.partition("SUBCOMMANDS:\n")
    for name in re.findall(r"^  (\S+)", subcommands, re.M):
        yield from helps(program, (*command, name))


def section(command: Command, text: str) -> str:
    # Every help repeats these two parts, which the page's opening gives once.
    text = re.sub(r"(?s)\nExit status:.*", "", text)
    text = re.sub(r"(?m)^ +-h, +--help .*\n", "", text).replace("OPTIONS:\n\n", "")
    purpose, _, usage = text.partition("\n\n")
    usage = "\n".join(line.rstrip() for line in usage.strip().splitlines())
    usage = re.sub(r"\n{3,}", "\n\n", usage)
    heading = "###" if len(command) > 1 else "##"
    name = " ".join(("bench", *command))
    return f"{heading} `{name}`\n\n{purpose.rstrip('.')}.\n\n```text\n{usage}\n```\n"


def page(program: str) -> str:
    found = dict(helps(program))
    names = [command[0] for command in found if len(command) == 1]
    contents = "".join(f"- [`{name}`](#bench-{name})\n" for name in names)
    return "\n".join([OPENING, contents, *(section(*item) for item in found.items())])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: ci/cli_reference.py PATH/TO/bench > docs/reference/cli.md")
    print(page(sys.argv[1]), end="")
