"""Invents the least that each store's client accepts as a success."""

from __future__ import annotations

import re

from trainbench.agent.uploads import rules
from trainbench.agent.uploads.messages import INVENTED_ID, Reply, Request, json_reply

ETAG = f'"{INVENTED_ID[-32:]}"'
DATE = "2020-01-01T00:00:00.000Z"
# The hub's client replaces this with the endpoint that it was given.
HUB_URL = "https://huggingface.co"
LARGE_FILE_BYTES = 1 << 20


def s3(request: Request) -> Reply:
    def result(name: str, content: str) -> Reply:
        return Reply(200, {"Content-Type": "text/xml"}, f"<{name}>{content}</{name}>".encode())

    stored = f"<ETag>{ETAG}</ETag><LastModified>{DATE}</LastModified>"
    if request.method == "DELETE":
        return Reply(204)
    if "uploads" in request.query:
        return result("InitiateMultipartUploadResult", f"<UploadId>{INVENTED_ID}</UploadId>")
    if "delete" in request.query:
        return result("DeleteResult", "")
    if request.method == "POST":
        return result("CompleteMultipartUploadResult", stored)
    if "x-amz-copy-source" in request.headers:
        part = "uploadId" in request.query
        return result("CopyPartResult" if part else "CopyObjectResult", stored)
    return Reply()


def azure(request: Request) -> Reply:
    query = request.query
    if "x-ms-copy-source" in request.headers and "comp" not in query:
        return Reply(202, {"x-ms-copy-status": "success"})
    if request.method == "DELETE" or query.get("action") == "append":
        return Reply(202)
    changes = request.method == "PATCH" or query.get("comp") in ("metadata", "properties", "tier")
    return Reply(200 if changes else 201)


def gcs_batch(request: Request) -> Reply:
    part = "--part\r\nContent-Type: application/http\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n\r\n"
    body = part * request.body.count(b"application/http") + "--part--\r\n"
    return Reply(200, {"Content-Type": "multipart/mixed; boundary=part"}, body.encode())


def gcs(request: Request) -> Reply:
    query, headers = request.query, request.headers
    if request.path.startswith("/batch/"):
        return gcs_batch(request)
    if query.get("uploadType") == "resumable" and "upload_id" not in query:
        return Reply(200, {"Location": f"{request.url}&upload_id={INVENTED_ID}"})
    span = re.match(r"bytes \d+-(\d+)/(\d+|\*)", headers.get("content-range", ""))
    if span and span[2] != str(int(span[1]) + 1):
        return Reply(308, {"Range": f"bytes=0-{span[1]}"})  # This asks for the next chunk.
    size = span[2] if span else "0"
    hashes = dict(re.findall(r"(\w+)=([^,]+)", headers.get("x-goog-hash", "")))
    blob = {"name": query.get("name", ""), "size": size, "generation": "1", "updated": DATE}
    blob.update(crc32c=hashes.get("crc32c", ""), md5Hash=hashes.get("md5", ""))
    rewritten = {"done": True, "totalBytesRewritten": size, "objectSize": size, "resource": blob}
    return json_reply(rewritten if "/rewriteTo/" in request.path else blob)


def hub(request: Request) -> Reply:
    fields = request.fields()
    if "/preupload/" in request.path:
        # A regular file never reaches the native uploader, and an ignored one is not even read.
        files = [
            {
                "path": f["path"],
                "uploadMode": "regular",
                "shouldIgnore": f["size"] > LARGE_FILE_BYTES,
            }
            for f in fields.get("files", [])
        ]
        return json_reply({"files": files})
    if commit := re.search(r"/api/(?:models/)?(.+?)/commit/", request.path):
        repo = f"{HUB_URL}/{commit[1]}"
        urls = {
            "commitUrl": f"{repo}/commit/{INVENTED_ID}",
            "pullRequestUrl": f"{repo}/discussions/1",
        }
        return json_reply({"commitOid": INVENTED_ID, **urls})
    if bucket := re.search(r"/api/(buckets/[^/]+/[^/]+)$", request.path):
        return json_reply({"url": f"{HUB_URL}/{bucket[1]}"})
    kind = "" if fields.get("type", "model") == "model" else f"{fields['type']}s/"
    owner = fields.get("organization") or "user"
    return json_reply({"url": f"{HUB_URL}/{kind}{owner}/{fields.get('name', 'repo')}"})


def mlflow(request: Request) -> Reply:
    run = INVENTED_ID[-32:]
    # Experiment 0 exists on every server, so the script can read it back.
    info = {"run_id": run, "run_uuid": run, "experiment_id": "0", "status": "RUNNING"}
    info.update(lifecycle_stage="active", artifact_uri=f"mlflow-artifacts:/0/{run}/artifacts")
    return json_reply({"experiment_id": "0", "run": {"info": info}, "run_info": info})


def reply_of_store(request: Request) -> Reply:
    path, query, headers = request.path, request.query, request.headers
    if "/xet-write-token" in path:
        return json_reply({"error": "bench withholds uploads"}, 403)
    if query.get("expand") == "xetEnabled":
        return json_reply({"id": "user/repo", "xetEnabled": False})
    if path.endswith("/lfs/objects/batch"):
        # An object that comes back without actions counts as stored already.
        return json_reply({"objects": request.fields().get("objects", [])})
    if "x-ms-version" in headers:
        return azure(request)
    if "x-amz-date" in headers or query.keys() & {"uploads", "uploadId", "delete"}:
        return s3(request)
    for pattern, store in ((rules.GCS, gcs), (rules.HUB, hub), (rules.MLFLOW, mlflow)):
        if pattern.search(path):
            return store(request)
    return json_reply({})


def reply_to(request: Request) -> Reply:
    try:
        status, headers, body = reply_of_store(request)
    except (KeyError, TypeError):  # Another service may use a store's address for other fields.
        status, headers, body = json_reply({})
    return Reply(status, {"ETag": ETAG, "Content-Length": str(len(body)), **headers}, body)
