"""Routers that only the operator may use, and the parameters that their lists share."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query
from fastapi.security import HTTPBearer

from crawler.ui.server.access import require_operator

Cursor = Annotated[str | None, Query(description="From the last answer. Its own is null at the end.")]
Limit = Annotated[int, Query(ge=1, le=500, description="Most items to give.")]


def operator_api(tag: str) -> APIRouter:
    """A router for routes that answer in JSON, and that the API's description lists under `tag`."""
    bearer = HTTPBearer(auto_error=False)  # It only puts the key in that description.
    return APIRouter(tags=[tag], dependencies=[Depends(bearer), Depends(require_operator)])


def operator_pages() -> APIRouter:
    """A router for pages of the dashboard."""
    return APIRouter(include_in_schema=False, dependencies=[Depends(require_operator)])
