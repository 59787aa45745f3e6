"""Answer what has been asked of objects, many at a time."""

import time
from collections.abc import Callable, Iterator, Sequence

from broker.classifier.answer import Answer
from broker.classifier.choice import Classifier
from broker.classifier.model import Question
from broker.context.record import Context
from broker.context.sky import Sky
from broker.objects.facts import facts_of
from broker.objects.tracking import Answered, Tracked
from broker.photometry.summary import Summary

MAX_WAITING_POINTS = 100_000  # each question holds its own copy of a light curve


class Answerer:
    """Lets questions wait, since fits run faster together, but only while memory allows."""

    def __init__(
        self,
        classifier: Classifier,
        sky: Sky,
        between_fits: Callable[[], None] = lambda: None,
        *,
        for_filters: bool = True,
    ) -> None:
        self._classifier, self._sky, self._between_fits = classifier, sky, between_fits
        self._for_filters = for_filters
        self._waiting: dict[tuple[str, str], Tracked] = {}
        self._n_points = 0

    def add(self, tracked: Tracked) -> None:
        self._waiting[tracked.key] = tracked
        self._n_points += len(tracked.curve)
        if self._n_points > MAX_WAITING_POINTS:
            self.finish()

    def finish(self) -> None:
        objects = list(self._waiting.values())
        self._waiting, self._n_points = {}, 0
        questions = {_identity(a.question): a.question for t in objects for a in t.asked}
        answers = dict(zip(questions, self._answers(list(questions.values())), strict=True))
        now_ms = time.time_ns() // 1_000_000
        for tracked in objects:
            for question, classification in tracked.asked:
                context, answer = answers[_identity(question)]
                item = classification(context=context, answer=answer, classified_ms=now_ms)
                facts = None
                if self._for_filters and item.is_current:
                    summary = Summary.of(question.curve)
                    facts = facts_of(tracked.survey, item.context, summary, item.answer)
                tracked.answered.append(Answered(item, facts))
            if tracked.asked:
                tracked.summary = Summary.of(tracked.curve)
            tracked.asked.clear()

    def _answers(self, told: Sequence[Question]) -> Iterator[tuple[Context, Answer]]:
        contexts = self._sky.complete_all([question.context for question in told])
        questions = list(map(Question, (question.curve for question in told), contexts))
        answers = self._classifier.classify_all(questions, self._between_fits)
        return zip(contexts, answers, strict=True)


def _identity(question: Question) -> tuple[int, Context]:
    """A run of late alerts that add nothing asks for the same refresh each time."""
    return id(question.curve), question.context
