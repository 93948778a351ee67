"""Patches that wait for the user to decide. One is shown, and it names the others."""

from collections.abc import Callable
from dataclasses import replace

from reflexion_server.lsp.editor.messages import CloseReason, OtherReview, Review, ReviewClosed
from reflexion_server.lsp.editor.state import Editor
from reflexion_server.lsp.patches.offer import Offer, describe, folder_name, title
from reflexion_server.lsp.patches.saved import SavedWork
from reflexion_server.lsp.runs.target import Target

_MOST_WAITING = 20


class Reviews:
    def __init__(self, editor: Editor, saved: SavedWork) -> None:
        self._editor = editor
        self._saved = saved
        self._waiting: list[Offer] = []
        """The offers that wait. The last is the one shown."""

    def find(self, run_id: str | None) -> Offer | None:
        matching = (offer for offer in reversed(self._waiting) if run_id in (None, offer.run.id))
        return next(matching, None)

    def open(self, offer: Offer) -> None:
        """Opens a review in place of its run's preview, and of an earlier one for its tests."""
        self._waiting = [other for other in self._waiting if other.run is not offer.run]
        for other in [it for it in self._waiting if it.run.target.has_same_aim(offer.run.target)]:
            if offer.state in ("proved", other.state) and not other.applying:
                self.close(other, "superseded")
        if len(self._waiting) >= _MOST_WAITING:
            self.close(self._waiting[0], "superseded")
        # A patch must not change under a user who is about to press Apply.
        shown = self.find(None)
        goes_behind = self._editor.client.can.previews and shown and shown.state == "proved"
        self._waiting.insert(-1 if goes_behind else len(self._waiting), offer)
        self.changed(offer)

    def changed(self, offer: Offer) -> None:
        if offer in self._waiting:
            if offer.state != "checking":
                self._saved.keep(offer.run, offer.proof)
            self.show()

    def show(self, run_id: str | None = None) -> Review | None:
        offer = self.find(run_id)
        if offer is None:
            return None
        self._waiting.remove(offer)
        others = [
            OtherReview(other.run.id, title(other), folder_name(other, self._editor))
            for other in reversed(self._waiting)
        ]
        self._waiting.append(offer)
        review = replace(describe(offer, self._editor), others=others)
        if self._editor.client.can.review:
            self._editor.client.send(review)
        return review

    def close(self, offer: Offer, reason: CloseReason) -> None:
        offer.closed = True
        if waiting := self.find(offer.run.id):
            was_shown = waiting is self._waiting[-1]
            self._waiting.remove(waiting)
            if waiting.state != "checking":
                self._saved.drop(offer.run)
            if self._editor.client.can.review:
                self._editor.client.send(ReviewClosed(offer.run.id, reason))
            if was_shown or self._editor.client.can.previews:
                self.show()

    def supersede(self, chosen: Callable[[Target], bool]) -> None:
        for offer in list(self._waiting):
            if chosen(offer.run.target) and not offer.applying:
                self.close(offer, "superseded")
