"""The keys that tag a run by hand. A label is on disk before the screen shows it."""

from functools import partial
from typing import TYPE_CHECKING, ClassVar, Literal, Protocol

from textual.binding import BindingType

from trajectories import Run
from trajectories.tagging.tags import Tag
from trajectories.util.errors import LabelError
from tui.screens.base import key
from tui.screens.replay.flagged_view import FlaggedView

if TYPE_CHECKING:
    from trajectories.tagging.labels.label import Label
    from tui.screens.dialogs.tag_picker import Picked, Place


class Neighbour(Protocol):
    def __call__(self, step: int, *, unreviewed: bool = False) -> None:
        """Open another run of the list in this one's place. Raises LogError if there is none."""


class RatingView(FlaggedView):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("y", "decide('accepted')", "Accept the flag, or approve the waiting command"),
        key("x", "decide('rejected')", "Reject the flag, or the waiting command"),
        key("t", "tag", "Tag this turn, the range or the run"),
        key("v", "range", "Start a range of turns to tag"),
        key("M", "edit", "Edit your tag"),
        key("delete,backspace", "remove", "Remove your tag"),
        key("u", "undo", "Undo your last label in this run"),
        key("A", "attach", "Attach the run's detached labels"),
        key("R", "reviewed", "Mark reviewed, and go to the next unreviewed run"),
    ]

    def __init__(self, run: Run, turn: int = 1, search: str = "") -> None:
        self.neighbour: Neighbour | None = None  # set by the list that opened this run
        self._range_start: int | None = None
        super().__init__(run, turn, search)

    def _saved(self, label: "Label", message: str) -> None:
        self.session.acts.append(label)
        self.show_tags()
        self.say(f"{message} · u undoes")

    async def _flag_to_act_on(self) -> Tag | None:
        if self.run.caught_up:
            await self.detect()
        if self.flag is None:
            self.say("This turn has no flag; ] goes to the next")
        return self.flag

    async def action_decide(self, decision: Literal["accepted", "rejected"]) -> None:
        if flag := await self._flag_to_act_on():
            with self.saying_errors():
                label, place = self.session.rating(self.run).decide(flag, decision), self.tags.index(flag)
                self._saved(label, f"{decision.capitalize()} {flag.tag}")
                waiting = [
                    t
                    for t in self.tags[place:] + self.tags[:place]
                    if t.source != "manual" and not t.decision
                ]
                if waiting:
                    self.go_to_flag(waiting[0])
                else:
                    self.say(f"{decision.capitalize()} {flag.tag}, the last flag · R marks the run reviewed")

    def action_range(self) -> None:
        self._range_start = None if self._range_start else self.number
        self.say(
            f"Range from turn {self.number}: go to its other end, and press t" if self._range_start else ""
        )

    async def action_tag(self, editing: Tag | None = None) -> None:
        from trajectories.tagging.taxonomy import load_taxonomy
        from tui.screens.dialogs.tag_picker import TagPicker

        places: list[Place] = [(self.number or None, None), (None, None)]
        if self._range_start and self._range_start != self.number:
            places.insert(0, (min(self._range_start, self.number), max(self._range_start, self.number)))
        if editing:
            places.insert(0, (editing.turn, editing.last_turn))
        text = f"{editing.tag} {editing.evidence}" if editing else ""
        with self.saying_errors():
            taxonomy = {name: tag.description for name, tag in load_taxonomy().items()}
            picker = TagPicker(taxonomy, list(dict.fromkeys(places)), self.session.rater, text)
            await self.app.push_screen(picker, partial(self._picked, taxonomy, editing.id if editing else ""))

    async def _picked(self, taxonomy: dict[str, str], id: str, picked: "Picked | None") -> None:
        if picked is not None and picked.tag in taxonomy:
            self._save_tag(picked, id)
        elif picked is not None:
            await self.ask(
                f"what {picked.tag} means", partial(self._save_new_tag, picked, id), "for raters and judges"
            )

    def _save_new_tag(self, picked: "Picked", id: str, description: str | None) -> None:
        from trajectories.tagging.taxonomy import add_tag

        if description is not None:
            with self.saying_errors():
                add_tag(picked.tag, description)
                self._save_tag(picked, id)

    def _save_tag(self, picked: "Picked", id: str) -> None:
        self._range_start = None
        with self.saying_errors():
            label = self.session.rating(self.run).add(picked.tag, *picked.place, note=picked.note, id=id)
            self._flag = Tag(
                tag=picked.tag, turn=label.turn, last_turn=label.last_turn, evidence="", id=label.subject
            )
            self._saved(label, f"Tagged {self._flag.place}: {picked.tag}")

    async def action_edit(self) -> None:
        if flag := await self._flag_to_act_on():
            with self.saying_errors():
                self.session.rating(self.run).check_own(flag)
                if flag.subagent is not None:
                    raise LabelError("This tag is in a subagent; a opens that, where you can edit it")
                await self.action_tag(flag)

    async def action_remove(self) -> None:
        if flag := await self._flag_to_act_on():
            with self.saying_errors():
                self._saved(self.session.rating(self.run).remove(flag), f"Removed {flag.tag}")

    def action_undo(self) -> None:
        act = self.session.rating(self.run).last_of(self.session.acts)
        if act is None:
            self.say("Nothing to undo in this run")
            return
        with self.saying_errors():
            self.session.rating(self.run).undo(act)
            self.session.acts.remove(act)
            self.show_tags()
            if undone := next((tag for tag in self.tags if tag.in_own_run().id == act.subject), None):
                self.go_to_flag(undone)
            self.say(f"Undone: the {act.kind}" + (f" of {act.tag}" if act.tag else ""))

    async def action_attach(self) -> None:
        from tui.screens.attaching import attach_labels

        if self.run.caught_up:
            await self.detect()
        if self.entry is not None:
            await attach_labels(self, self.entry)

    def action_reviewed(self) -> None:
        with self.saying_errors():
            self._saved(self.session.rating(self.run).mark_reviewed(), "Marked reviewed")
            if self.neighbour is not None:
                self.neighbour(1, unreviewed=True)
