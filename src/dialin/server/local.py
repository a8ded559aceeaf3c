"""The routes for clients that decide locally: probabilities out, counts in."""

import asyncio
import time
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response

from dialin.contract import Plain
from dialin.errors import DialinError, LimitError
from dialin.server.metrics import Metrics
from dialin.server.open_studies import KEPT_OPEN, OpenStudies
from dialin.server.queues import Named, Queues
from dialin.server.replies import CountsReply, ProbabilitiesReply, reply
from dialin.server.requests import CountsPost, Name, one_key, parameters
from dialin.studies import ConflictError, Study
from dialin.studies.counting import Count, Post, Receipt, moment_at
from dialin.studies.keys import stored_key

GATHER_SECONDS = 0.5
"""Posts wait this long for others, whose counts are added to theirs."""

TABLE_SECONDS = 5.0
"""A table is sent again for twenty times as long as it took to work out, and at most this."""

MAX_POSTS = 2_000
MAX_SEGMENTS = 500
MAX_PERIODS = 200
_MAX_CELLS = 200_000


def local_routes(app: FastAPI, studies: OpenStudies, queues: Queues, metrics: Metrics) -> None:
    intake = _Intake(studies, queues)
    tables: dict[tuple[str, float, int], asyncio.Future[Response]] = {}

    async def work_out(name: str, hours: float, step: int) -> Response:
        start, kept = time.monotonic(), 0.0
        try:
            uid, chooser = await queues.alone(Named(name), _chooser_of)
            table = await asyncio.to_thread(_table, chooser, hours, step)
            kept = min(TABLE_SECONDS, 20 * (time.monotonic() - start))
            return reply({"uid": uid} | table)
        finally:
            asyncio.get_running_loop().call_later(kept, tables.pop, (name, hours, step))

    @app.get("/studies/{name}/probabilities", response_model=ProbabilitiesReply)
    async def probabilities(
        name: Name,
        hours: Annotated[float, Query(gt=0, le=168, description="How far ahead.")] = 6,
        step: Annotated[int, Query(ge=1, le=86_400, description="Seconds in a period.")] = 3_600,
    ) -> Response:
        """Return a chooser's probabilities by period and segment, for clients to draw from."""
        if hours * 3_600 > MAX_PERIODS * step:
            raise LimitError(f"hours must span at most {MAX_PERIODS} periods of step seconds")
        if (name, hours, step) not in tables:
            if len(tables) >= 16 * KEPT_OPEN:
                raise LimitError("too many different tables were asked for; try again shortly")
            tables[name, hours, step] = asyncio.ensure_future(work_out(name, hours, step))
        table = await asyncio.shield(tables[name, hours, step])
        return Response(table.body, media_type=table.media_type)

    @app.post(
        "/studies/{name}/counts",
        response_model=CountsReply,
        openapi_extra=parameters(uid=False, key=True),
    )
    async def counts(request: Request, name: Name, body: CountsPost) -> Response:
        """Learn from rewards that a client has added up. A post is counted once."""
        key = one_key(body.key, request) or ""
        stored_key("counts", key)
        rows = [Count(**vars(row)) for row in body.counts]
        receipt = await intake.add(name, Post(key, rows, body.sequence))
        if not receipt.repeated:
            refused = {row["index"] for row in receipt.refused}
            kept = (row.trials for index, row in enumerate(body.counts) if index not in refused)
            metrics.counted.labels(name).inc(sum(kept))
        return reply(vars(receipt))


class _Intake:
    def __init__(self, studies: OpenStudies, queues: Queues) -> None:
        self._studies, self._queues = studies, queues
        self._gathering: dict[str, tuple[list[Post], asyncio.Future[Any]]] = {}

    async def add(self, name: str, post: Post) -> Receipt:
        if name not in self._gathering or len(self._gathering[name][0]) >= MAX_POSTS:
            posts: list[Post] = []
            self._gathering[name] = posts, asyncio.ensure_future(self._commit(name, posts))
        posts, receipts = self._gathering[name]
        place = len(posts)
        posts.append(post)
        receipt: Receipt | DialinError = (await asyncio.shield(receipts))[place]
        if isinstance(receipt, DialinError):
            raise receipt
        return receipt

    async def _commit(self, name: str, posts: list[Post]) -> list[Receipt | ConflictError]:
        def take(study: Study) -> list[Receipt | ConflictError]:
            self._studies.require_room(study, 1)
            return study.record_counts(posts)

        await asyncio.sleep(GATHER_SECONDS)
        if name in self._gathering and self._gathering[name][0] is posts:
            del self._gathering[name]
        return await self._queues.alone(Named(name), take)


def _chooser_of(study: Study) -> tuple[str, Any]:
    study.require_wall_clock_chooser()
    return study.uid, study.learner


def _table(chooser: Any, hours: float, step: int) -> Plain:
    now = time.time()
    starts = range(int(now // step * step), int(now + hours * 3_600) + 1, step)
    times = [moment_at(start, chooser.clock.zone) for start in starts]
    room = min(MAX_SEGMENTS, _MAX_CELLS // (len(times) * len(chooser.options)))
    segments = chooser.segments[:room]
    pooled, *others = chooser.probability_table(times, [None, *segments]).round(6).tolist()
    return {
        "options": chooser.options,
        "start": starts.start,
        "step": step,
        "expires": starts.start + len(starts) * step,
        "probabilities": pooled,
        "segments": [
            {"context": context, "probabilities": rows}
            for context, rows in zip(segments, others, strict=True)
        ],
    }
