"""A shorter way from a well-formed request to its route."""

from collections.abc import Callable, Coroutine
from inspect import signature
from typing import Any
from urllib.parse import unquote

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError
from starlette.requests import ClientDisconnect


class DirectRoute(APIRoute):
    """Calls an endpoint `(request, name, body)` at once, as FastAPI's way costs more than an ask.

    Any other endpoint, and any request that is at fault, goes FastAPI's way.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        usual, parameters = super().get_route_handler(), signature(self.endpoint).parameters
        if list(parameters) != ["request", "name", "body"]:
            return usual
        *_, body_parameter = parameters.values()
        parse = TypeAdapter(body_parameter.annotation).validate_json

        async def direct(request: Request) -> Response:
            if request.headers.get("content-type") != "application/json":
                return await usual(request)
            try:
                body = parse(await request.body())
            except ClientDisconnect:
                return Response(status_code=400)
            except ValidationError:
                return await usual(request)
            response: Response = await self.endpoint(
                request, unquote(request.path_params["name"]), body
            )
            return response

        return direct
