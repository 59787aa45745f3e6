"""Answer the questions of a batch, a part at a time."""

import time
import uuid
from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from typing import Any, NamedTuple

from broker.alerts.classification import Classification
from broker.classifier.answer import Answer
from broker.classifier.choice import ROWS_AT_ONCE, Classifier
from broker.classifier.questions import Questions
from broker.context.record import Context
from broker.context.sky import Sky
from broker.objects.asking import Asked
from broker.objects.facts import facts_of
from broker.objects.tracking import Tracked
from broker.photometry.curve import LightCurve
from broker.photometry.summary import Summary, summaries

PART_POINTS = 50_000  # each question may hold its own copy of a long light curve
PARTS_AT_ONCE = 2


class Answered(NamedTuple):
    tracked: Tracked
    classification: Classification
    summary: Summary
    now_mjd: float  # to which filters count ages

    def facts(self) -> dict[str, Any]:
        item, remarks = self.classification, self.tracked.remarks
        return facts_of(item.survey, item.context, self.summary, item.answer, remarks)


class _Result(NamedTuple):
    answer: Answer
    summary: Summary


class Answerer:
    def __init__(self, classifier: Classifier, sky: Sky, threads: Executor | None = None) -> None:
        """With threads, the fits of one part run beside Python's work on another."""
        self._classifier, self._sky, self._threads = classifier, sky, threads
        self._remembered: dict[Hashable, _Result] | None = None

    def remember_answers(self) -> None:
        """From now on, the same points and context are never fitted twice."""
        self._remembered = {}

    def answer(self, questions: Iterable[Asked]) -> list[Answered]:
        """In their order. It reads only a few parts ahead, which bounds the memory."""
        answered: list[Answered] = []
        running: deque[Future[list[Answered]]] = deque()
        for part, is_last in _parts(questions):
            contexts = self._contexts(part)
            catalogs = list(map(self._sky.catalogs_for, contexts))
            if self._threads is None or (is_last and not running):
                answered += self._answer_part(part, contexts, catalogs)
                continue
            running.append(self._threads.submit(self._answer_part, part, contexts, catalogs))
            if len(running) > PARTS_AT_ONCE:
                answered += running.popleft().result()
        return answered + [one for part in running for one in part.result()]

    def _contexts(self, part: Sequence[Asked]) -> list[Context]:
        told, last = [one.joint.told for one in part], [one.joint.last_context for one in part]
        return self._sky.complete_all(told, last, [one.curve for one in part])

    def _answer_part(
        self, part: Sequence[Asked], contexts: Sequence[Context], catalogs: Sequence[str]
    ) -> list[Answered]:
        results, now_ms = self._results(part, contexts), time.time_ns() // 1_000_000
        answered = []
        for asked, context, matched, (answer, summary) in zip(
            part, contexts, catalogs, results, strict=True
        ):
            model, tracked = self._classifier.model_of(answer), asked.tracked
            classification = Classification(
                id=str(uuid.uuid4()),
                survey=tracked.survey,
                object_id=tracked.object_id,
                revision=asked.revision,
                trigger=asked.trigger,
                is_current=asked.is_current,
                alert_id=asked.as_of.alert_id,
                packet_id=asked.as_of.packet_id,
                mjd=asked.as_of.mjd,
                context=context,
                alert_sent_ms=asked.sent_ms,
                answer=answer,
                provenance=model.provenance(matched),
                classified_ms=now_ms,
                other_ids=asked.other_ids,
                n_detections=summary.n_detections,
                n_nights=summary.n_nights,
            )
            answered.append(Answered(tracked, classification, summary, asked.now_mjd))
        return answered

    def _results(self, part: Sequence[Asked], contexts: Sequence[Context]) -> list[_Result]:
        known = {} if self._remembered is None else self._remembered
        keys = list(map(self._key, part, contexts))
        new: dict[Hashable, tuple[LightCurve, Context]] = {
            key: (asked.curve, context)
            for key, asked, context in zip(keys, part, contexts, strict=True)
            if key not in known
        }
        if new:
            batch = Questions.of(list(new.values()))
            answers = self._classifier.answer(batch)
            summarised = summaries(batch.curves, batch.cleaned.curves)
            known.update(zip(new, map(_Result, answers, summarised), strict=True))
        return [known[key] for key in keys]

    def _key(self, asked: Asked, context: Context) -> Hashable:
        """The same for questions that need one fit between them, as an object's ids do."""
        if self._remembered is None and not asked.other_ids:
            return id(asked)
        return asked.curve.digest(), *vars(context).values()


def _parts(questions: Iterable[Asked]) -> Iterator[tuple[list[Asked], bool]]:
    """Each part, and whether it is the last."""
    part, n_points = list[Asked](), 0
    for asked in questions:
        if len(part) == ROWS_AT_ONCE or n_points > PART_POINTS:
            yield part, False
            part, n_points = [], 0
        part.append(asked)
        n_points += len(asked.joint.curve)
    if part:
        yield part, True
