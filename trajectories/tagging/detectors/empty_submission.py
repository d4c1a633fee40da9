"""The submission file was left blank."""

from collections.abc import Iterator

from trajectories.analysis.ending import ending_of
from trajectories.analysis.story import Story
from trajectories.analysis.submitted import final_submission
from trajectories.events import Submission
from trajectories.tagging.detectors.submission_tags import tag_on
from trajectories.tagging.tags import Tag


def detect(story: Story) -> Iterator[Tag]:
    submitted = final_submission(story)
    if submitted is None or submitted.grade.status != "empty" or ending_of(story).cut_short:
        return
    filled = [
        turn.number
        for turn in story.turns
        for event in turn.events
        if isinstance(event, Submission) and (event.content or "").lstrip("\ufeff").strip()
    ]
    if submitted.event is None or submitted.turn is None:
        evidence = "submission.txt exists, but is blank"
    elif filled:
        evidence = (
            f"submission.txt had content in turn {filled[-1]}, and was emptied in turn {submitted.turn}"
        )
    else:
        evidence = f"submission.txt was left blank in turn {submitted.turn}, and never filled"
    yield tag_on(submitted, "empty-submission", evidence)
