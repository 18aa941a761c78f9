"""Decides which requests are withheld, from their method, address and headers.

PUT, PATCH and DELETE change something by definition. POST also logs in, searches and runs
inference, so it is withheld only where it is known to write.
"""

from __future__ import annotations

import re

from trainbench.agent.uploads.messages import INVENTED_ID, Request

# Cloud SDKs get their credentials with a PUT, and torchrun's ranks meet through etcd.
NEEDED_TO_START = re.compile(r"/latest/api/token$|/v2/keys(/|$)")
HUB = re.compile(
    r"/api/(repos/(create|move)$|validate-yaml$|collections(/|$)|buckets/(?!.*/paths-info$)"
    r"|(model|dataset|space|kernel)s/([^/]+/){1,2}(preupload|commit|branch|tag|super-squash"
    r"|lfs-files|duplicate|discussions|secrets|variables)(/|$))"
)
GCS = re.compile(r"^(/upload|/resumable/upload|/batch)?/storage/v1(/b(/|$)|$)")
MLFLOW = re.compile(r"/api/[\d.]+/mlflow(-artifacts)?/")
MLFLOW_READ = re.compile(r"/(search|get|list|batchGet)[^/]*$")
INFERENCE = re.compile(
    r"predict|infer|invocations|generat|embed|classif|detect|score|search|transcri|translat"
    r"|/v1/(audio|images)/|token|login|auth",
    re.IGNORECASE,
)


def is_writing_post(request: Request) -> bool:
    path, headers = request.path, request.headers
    if MLFLOW.search(path):
        return not MLFLOW_READ.search(path)
    if headers.get("content-type", "").startswith("multipart/form-data"):
        # A bucket's name is a path too, and may contain any of these words.
        store = re.search(r"(^|\.)(s3[.-]|storage\.googleapis\.com)", request.host)
        return bool(store or not INFERENCE.search(path))
    return bool(
        request.query.keys() & {"uploads", "uploadId", "uploadType", "delete"}
        or request.query.get("comp") == "batch"
        or "x-goog-resumable" in headers
        or GCS.search(path)
        or HUB.search(path)
        or path.endswith("/git-receive-pack")
        # Other LFS clients download through this address, but the hub's only uploads.
        or (path.endswith("/lfs/objects/batch") and "hf_hub/" in headers.get("user-agent", ""))
    )


def is_part_of_upload(request: Request) -> bool:
    """Finds a read that permits an upload, or asks about something that was never created."""
    return (
        "/xet-write-token" in request.path
        or request.query.get("expand") == "xetEnabled"
        or bool(MLFLOW.search(request.path) and INVENTED_ID[-32:] in request.url)
    )


def is_withheld(request: Request) -> bool:
    if request.method in ("PUT", "PATCH", "DELETE"):
        return not NEEDED_TO_START.match(request.path)
    if request.method == "POST":
        return is_writing_post(request)
    return request.method == "GET" and is_part_of_upload(request)
