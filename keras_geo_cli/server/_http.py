"""The server's socket, routes and status codes."""

import asyncio
import contextlib
import os
import socket
import threading
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click
import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from keras_geo.saving import LoadedVersion
from keras_geo_cli.server import _protocol
from keras_geo_cli.server._versions import Latest

# After a signal to stop, requests have this long to finish.
_GRACE_SECONDS = 10


def serve(*, folder: Path, host: str, port: int, max_body: int) -> None:
    latest, stop = Latest(folder), threading.Event()
    with _listen(host, port) as listener, ThreadPoolExecutor(os.cpu_count()) as workers:
        watcher = threading.Thread(target=latest.watch, args=(stop,))
        config = uvicorn.Config(
            _application(latest, workers, max_body),
            log_level="warning",
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        address = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        url = f"http://{address}/v1/models/{quote(latest.name)}"
        watcher.start()
        try:
            with contextlib.suppress(KeyboardInterrupt):
                click.echo(f"Serving version {latest.model.number} at {url}")
                uvicorn.Server(config).run([listener])
        finally:
            stop.set()
            watcher.join()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise OSError(
            f"Cannot listen on port {port} of {host}: {error.strerror}. Pass another --port or "
            "--host."
        ) from error
    # Otherwise each answer on a connection that is kept open waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _application(latest: Latest, workers: Executor, max_body: int) -> Starlette:
    def chosen(request: Request) -> LoadedVersion:
        model, name = latest.model, request.path_params["name"]
        if name != latest.name:
            raise HTTPException(404, f"There is no model {name!r}. Ask for {latest.name!r}.")
        if (number := request.path_params.get("version", model.number)) != model.number:
            raise HTTPException(
                404, f"Version {number} is not served. Ask for {model.number}, or name no version."
            )
        return model

    async def status(request: Request) -> JSONResponse:
        return JSONResponse(_protocol.status(chosen(request)))

    async def metadata(request: Request) -> JSONResponse:
        return JSONResponse(_protocol.metadata(latest.name, chosen(request)))

    async def predict(request: Request) -> JSONResponse:
        if request.method != "POST":
            raise HTTPException(405, "Send the rows by POST.", {"Allow": "POST"})
        model, body = chosen(request), await _read_body(request, max_body)
        return await asyncio.get_running_loop().run_in_executor(workers, _answer, model, body)

    async def refuse(request: Request, error: Any) -> JSONResponse:
        message, base = error.detail, f"/v1/models/{latest.name}"
        if message in ("Not Found", "Method Not Allowed"):
            message += f". Use GET {base}, GET {base}/metadata or POST {base}:predict."
        # A request's text may hold half a surrogate pair, which UTF-8 cannot encode.
        message = message.encode(errors="backslashreplace").decode()
        return JSONResponse({"error": message}, error.status_code, error.headers)

    routes = [
        route
        for base in ("/v1/models/{name}", "/v1/models/{name}/versions/{version:int}")
        for route in (
            Route(base + ":predict", predict, methods=["GET", "POST"]),
            Route(base + "/metadata", metadata),
            Route(base, status),
        )
    ]
    return Starlette(routes=routes, exception_handlers={HTTPException: refuse})


async def _read_body(request: Request, megabytes: int) -> bytearray:
    """Reads an oversized body to its end too, or its sender would never see the refusal."""
    body, size = bytearray(), 0
    try:
        async for chunk in request.stream():
            size += len(chunk)
            body += chunk if size <= megabytes * 1e6 else b""
    except ClientDisconnect:
        raise HTTPException(400, "The request was cut off. Send it again.") from None
    if size > len(body):
        raise HTTPException(
            413,
            f"The request is over {megabytes} MB. Send fewer rows at a time, or start the server "
            "with a higher --max-body.",
        )
    return body


def _answer(model: LoadedVersion, body: bytearray) -> JSONResponse:
    try:
        return JSONResponse(_protocol.predict(model, body))
    except ValueError as error:
        raise HTTPException(400, str(error)) from None
