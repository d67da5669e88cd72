"""The description of the API, for the operator alone."""

from fastapi import Request, Response
from fastapi.responses import JSONResponse

from crawler.ui.server.pages import render
from crawler.ui.server.routers import operator_pages

pages = operator_pages()


@pages.get("/openapi.json")
async def openapi(request: Request) -> Response:
    return JSONResponse(request.app.openapi())


@pages.get("/docs")
async def docs(request: Request) -> Response:
    """It is drawn here because FastAPI's own page loads its scripts from elsewhere."""
    return render(request, "docs", spec=request.app.openapi())
