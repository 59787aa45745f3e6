"""Answer what has been asked of objects, many at a time."""

import time
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from broker.classifier.answer import Answer
from broker.classifier.choice import Classifier
from broker.classifier.questions import Question, Questions
from broker.context.sky import Sky
from broker.objects.facts import facts_of
from broker.objects.tracking import Answered, Key, Tracked
from broker.photometry.summary import Summary, summaries

MAX_WAITING_POINTS = 100_000  # each question holds its own copy of a light curve


class _Result(NamedTuple):
    answer: Answer
    summary: Summary


class Answerer:
    """Lets questions wait, since fits run faster together, but only while memory allows."""

    def __init__(self, classifier: Classifier, sky: Sky, *, for_filters: bool = True) -> None:
        self._classifier, self._sky, self._for_filters = classifier, sky, for_filters
        self._waiting: dict[Key, Tracked] = {}
        self._n_points = 0
        self._remembered: dict[Hashable, _Result] | None = None

    def remember_answers(self) -> None:
        """From now on, the same points and context are never fitted twice."""
        self._remembered = {}

    def add(self, tracked: Tracked) -> None:
        """Queue this id's questions, and those of the ids linked to it."""
        for one in tracked.ids:
            if one.waiting.asked:
                self._waiting[one.key] = one
                self._n_points += len(one.waiting.asked[-1].question.curve)
        if self._n_points > MAX_WAITING_POINTS:
            self.finish()

    def finish(self) -> None:
        """Answer all that waits."""
        objects = list(self._waiting.values())
        self._waiting, self._n_points = {}, 0
        asked = [(tracked, one) for tracked in objects for one in tracked.waiting.asked]
        curves = [one.question.curve for _, one in asked]
        contexts = self._sky.complete_all(
            [one.question.context for _, one in asked],
            [one.last_context for _, one in asked],
            curves,
        )
        results = self._results(list(map(Question, curves, contexts)), [own for own, _ in asked])
        now_ms = time.time_ns() // 1_000_000
        for (tracked, one), context, (answer, summary) in zip(
            asked, contexts, results, strict=True
        ):
            provenance = self._classifier.model_of(answer).provenance(
                self._sky.catalogs_for(context)
            )
            item = one.classification(
                context=context, answer=answer, provenance=provenance, classified_ms=now_ms
            )
            facts = None
            if self._for_filters and item.is_current:
                facts = facts_of(tracked.survey, context, summary, answer, tracked.remarks)
            tracked.waiting.summary = summary
            tracked.waiting.answered.append(Answered(item, facts, one.now_mjd))
        for tracked in objects:
            tracked.waiting.asked.clear()

    def _results(self, questions: Sequence[Question], owners: Sequence[Tracked]) -> list[_Result]:
        known = {} if self._remembered is None else self._remembered
        keys = list(map(self._key, questions))
        if new := {key: i for i, key in enumerate(keys) if key not in known}:
            batch = Questions.of([questions[i] for i in new.values()])
            stored = [self._stored_answer(owners[i], questions[i]) for i in new.values()]
            unknown = batch.chosen(np.flatnonzero([answer is None for answer in stored]))
            made = iter(self._classifier.answer(unknown))
            answers = [answer or next(made) for answer in stored]
            results = map(_Result, answers, summaries(batch.curves, batch.cleaned.curves))
            known.update(zip(new, results, strict=True))
        return [known[key] for key in keys]

    def _key(self, question: Question) -> Hashable:
        """A run of late alerts that add nothing asks for the same refresh each time."""
        curve, context = question
        return id(curve) if self._remembered is None else curve.digest(), *vars(context).values()

    def _stored_answer(self, tracked: Tracked, question: Question) -> Answer | None:
        """Most late alerts bring nothing new, so their refresh is the answer that is stored."""
        stored, answer = tracked.stored, tracked.stored.answer
        if answer is None or stored.other_ids or question.curve is not stored.state.points.curve:
            return None
        is_same_model = answer.model_version == self._classifier.model_for(question.curve).version
        return answer if is_same_model and question.context == stored.context else None
