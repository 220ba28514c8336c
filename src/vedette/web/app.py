"""Put the page and the API together, and serve them."""

import socket
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import uvicorn
from fastapi import APIRouter, Body, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException as Refusal
from starlette.responses import FileResponse, RedirectResponse, Response
from starlette.staticfiles import StaticFiles

from vedette.core.errors import UsageError, VedetteError
from vedette.core.files import PathLike
from vedette.review.session import ReviewSession
from vedette.web import export_routes, footage_routes, live_routes, review_routes
from vedette.web.guard import SESSION_S, Access, Guard, cookie_name
from vedette.web.shared import Json

PAGE = Path(__file__).with_name("page")


def make_app(session: ReviewSession, access: Access) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        session.start()
        yield
        session.stop()

    # FastAPI's own documentation pages load their code from a CDN.
    app = FastAPI(
        title="vedette",
        version=version("vedette"),
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
    )
    app.state.session = session
    for routes in (review_routes, footage_routes, export_routes, live_routes):
        app.include_router(routes.router, prefix="/api")
    app.include_router(_entrance(access))
    app.mount("/page", StaticFiles(directory=PAGE))
    app.add_middleware(Guard, access=access)
    for kind in (VedetteError, OSError, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    return app


def _explain(_: Request, error: Exception) -> Json:
    if isinstance(error, RequestValidationError):  # Its own text would repeat a password.
        problems = (f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
        return Json({"detail": "; ".join(problems)}, 422)
    return Json({"detail": str(error)}, 400 if isinstance(error, UsageError) else 409)


def _entrance(access: Access) -> APIRouter:
    router = APIRouter()

    def with_session(response: Response, request: Request, secret: str) -> Response:
        cookie, is_secure = access.log_in(secret), request.url.scheme == "https"
        response.set_cookie(
            cookie_name(request),
            cookie,
            SESSION_S,
            httponly=True,
            samesite="strict",
            secure=is_secure,
        )
        return response

    @router.get("/", include_in_schema=False)
    def page(request: Request, token: str = "") -> Response:
        if not token:
            return FileResponse(PAGE / "index.html")
        response = RedirectResponse("/", 303)  # So that the token leaves the address bar.
        with suppress(Refusal):
            if access.token:
                with_session(response, request, token)
        return response

    @router.post("/api/login", status_code=204)
    def log_in(request: Request, secret: Annotated[str, Body(embed=True)]) -> Response:
        """The secret is the password, or the token in the printed link. Sets a cookie."""
        return with_session(Response(status_code=204), request, secret)

    @router.post("/api/logout", status_code=204)
    def log_out(request: Request) -> None:
        access.log_out(request)

    return router


def serve(
    archive: PathLike | None,
    host: str,
    port: int,
    password: str | None,
    names: Sequence[str],
    certificate: Path | None,
    on_ready: Callable[[str], None],
) -> None:
    """Runs until it is stopped. `on_ready` gets the link to open."""
    access = Access(host, password, names)
    if not 0 <= port < 2**16:
        raise UsageError(f"the port must be from 0 to 65535, not {port}")
    config = uvicorn.Config(
        make_app(ReviewSession(archive), access),
        log_level="warning",
        access_log=False,  # Addresses hold the token, and what users search for.
        proxy_headers=False,
        ws="none",
        timeout_graceful_shutdown=2,
        ssl_certfile=certificate,
    )
    try:
        config.load()
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise VedetteError(f"cannot serve on {host}, port {port}: {error.strerror}") from error
    shown = (
        socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    )
    address = f"http{'s' * bool(certificate)}://{shown}:{listener.getsockname()[1]}/"
    on_ready(address + (f"?token={access.token}" if access.token else ""))
    uvicorn.Server(config).run([listener])
