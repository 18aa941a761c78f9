"""A hand-written worker, which gives the replies that docs/protocol.md printed. Never edit it."""

import json
import os

with open("greeting.json") as greeting, open("sample.jsonl") as exchange:
    REPLIES = {"open": json.load(greeting), "sample": json.loads(exchange.readlines()[1])}
# The page's two paths stand for the reader's own.
REPLIES["open"]["greeting"].update(program=os.path.abspath(__file__), files=[json.__file__])
REPLIES["prepare"] = {"status": "ok", "prepared": {}}

requests, replies = map(int, os.environ["TRAINBENCH_PROTOCOL"].split(","))
for line in os.fdopen(requests):
    reply = REPLIES.get(json.loads(line)["op"], {"status": "ok"})
    os.write(replies, json.dumps(reply).encode() + b"\n")
