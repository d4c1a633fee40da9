"""Lets a rater label a run. A label is on disk before the screen shows it."""

from functools import partial
from typing import TYPE_CHECKING, Literal

from trajectories.tagging.tags import Tag
from trajectories.util.errors import LabelError

if TYPE_CHECKING:
    from trajectories.tagging.labels import rating
    from trajectories.tagging.labels.label import Label
    from tui.screens.replay.screen import ReplayScreen
    from tui.screens.replay.tag_picker import Picked, Place


class Rating:
    def __init__(self, screen: "ReplayScreen") -> None:
        self.range_start: int | None = None
        self._screen = screen
        self._flags = screen.flags

    @property
    def _labels(self) -> "rating.Rating":
        return self._screen.session.rating(self._screen.run)

    def _confirm(self, label: "Label", message: str) -> None:
        self._screen.session.undo_stack.append(label)
        self._flags.reload()
        self._screen.show_message(f"{message} · u undoes")

    async def _require_flag(self) -> Tag | None:
        await self._flags.detect()
        if self._flags.selected is None:
            self._screen.show_message("This turn has no flag; ] goes to the next")
        return self._flags.selected

    async def action_decide(self, decision: Literal["accepted", "rejected"]) -> None:
        """Accept or reject the selected flag, and go to the next one that is undecided."""
        if flag := await self._require_flag():
            with self._screen.show_errors():
                done, place = f"{decision.capitalize()} {flag.tag}", self._flags.tags.index(flag)
                self._confirm(self._labels.decide(flag, decision), done)
                following = self._flags.tags[place:] + self._flags.tags[:place]
                if undecided := [tag for tag in following if tag.source != "manual" and not tag.decision]:
                    self._flags.go_to(undecided[0])
                else:
                    self._screen.show_message(f"{done}, the last flag · R marks the run reviewed")

    def action_range(self) -> None:
        self.range_start = start = None if self.range_start else self._screen.turn_number
        self._screen.show_message(
            f"Range from turn {start}: go to its other end, and press t" if start else ""
        )

    async def action_tag(self, editing: Tag | None = None) -> None:
        from trajectories.tagging.taxonomy import load_taxonomy
        from tui.screens.replay.tag_picker import TagPicker

        screen, number = self._screen, self._screen.turn_number
        places: list[Place] = [(number or None, None), (None, None)]
        if self.range_start and self.range_start != number:
            places.insert(0, (min(self.range_start, number), max(self.range_start, number)))
        if editing:
            places.insert(0, (editing.turn, editing.last_turn))
        text = f"{editing.tag} {editing.evidence}" if editing else ""
        with screen.show_errors():
            taxonomy = {name: tag.description for name, tag in load_taxonomy().items()}
            picker = TagPicker(taxonomy, list(dict.fromkeys(places)), screen.session.rater, text)
            await screen.app.push_screen(
                picker, partial(self._picked, set(taxonomy), editing.id if editing else "")
            )

    async def _picked(self, known_tags: set[str], id: str, picked: "Picked | None") -> None:
        if picked is not None and picked.tag in known_tags:
            self._save_tag(picked, id)
        elif picked is not None:
            await self._screen.ask(
                f"what {picked.tag} means", partial(self._save_new_tag, picked, id), "for raters and judges"
            )

    def _save_new_tag(self, picked: "Picked", id: str, description: str | None) -> None:
        from trajectories.tagging.taxonomy import add_tag

        if description is not None:
            with self._screen.show_errors():
                add_tag(picked.tag, description)
                self._save_tag(picked, id)

    def _save_tag(self, picked: "Picked", id: str) -> None:
        self.range_start = None
        with self._screen.show_errors():
            label = self._labels.add(picked.tag, *picked.place, note=picked.note, id=id)
            self._flags.preferred = tag = Tag(
                tag=picked.tag, turn=label.turn, last_turn=label.last_turn, evidence="", id=label.subject
            )
            self._confirm(label, f"Tagged {tag.place}: {picked.tag}")

    async def action_edit(self) -> None:
        if flag := await self._require_flag():
            with self._screen.show_errors():
                self._labels.check_own(flag)
                if flag.subagent is not None:
                    raise LabelError("This tag is in a subagent; a opens that, where you can edit it")
                await self.action_tag(flag)

    async def action_remove(self) -> None:
        if flag := await self._require_flag():
            with self._screen.show_errors():
                self._confirm(self._labels.remove(flag), f"Removed {flag.tag}")

    def action_undo(self) -> None:
        undo_stack = self._screen.session.undo_stack
        label = self._labels.last_of(undo_stack)
        if label is None:
            self._screen.show_message("Nothing to undo in this run")
            return
        with self._screen.show_errors():
            self._labels.undo(label)
            undo_stack.remove(label)
            self._flags.reload()
            if undone := next(
                (tag for tag in self._flags.tags if tag.in_own_run().id == label.subject), None
            ):
                self._flags.go_to(undone)
            self._screen.show_message(f"Undone: the {label.kind}" + (f" of {label.tag}" if label.tag else ""))

    async def action_attach(self) -> None:
        from tui.screens.shared.attaching import attach_labels

        await self._flags.detect()
        if self._flags.entry is not None:
            await attach_labels(self._screen, self._flags.entry)

    def action_reviewed(self) -> None:
        with self._screen.show_errors():
            self._confirm(self._labels.mark_reviewed(), "Marked reviewed")
            if self._screen.link is not None:
                self._screen.link.open_neighbour(1, unreviewed=True)
