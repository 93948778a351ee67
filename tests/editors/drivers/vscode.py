"""One VS Code window, driven by keys and clicks."""

import contextlib
from pathlib import Path
from urllib.parse import quote

from tests.editors.drivers.machine import PATIENCE, PICTURES, wait_for

EDITOR = ".editor-instance > .monaco-editor"
JOBS = {
    "update": "Update Test at Cursor",
    "verify": "Verify My Changes",
    "traceback": "Fix from Selected or Copied Traceback",
    "run": "Run Test at Cursor",
}
LINES_IN_ORDER = """lines => lines
    .sort((a, b) => parseInt(a.style.top) - parseInt(b.style.top))
    .map(line => line.textContent.replaceAll('\\u00a0', ' '))"""
IS_WHOLE = """line => {
    const box = line.getBoundingClientRect(), page = document.documentElement;
    const results = [...document.querySelectorAll('.results code')];
    return box.top >= 0 && box.bottom <= innerHeight
        && page.scrollWidth <= page.clientWidth
        && results.every(it => it.textContent.includes(' ') || it.getClientRects().length == 1);
}"""


class VSCode:
    def __init__(self, browser, code_server, folder, trusted=True, width=1280, height=800):
        self._context = browser.new_context(viewport={"width": width, "height": height})
        self._last_picture = folder.parent / "vscode.png"
        self.page = self._context.new_page()
        self.page.set_default_timeout(PATIENCE * 1000)
        kind = "workspace" if folder.suffix == ".code-workspace" else "folder"
        self.page.goto(f"{code_server.url}/?{kind}={quote(str(folder))}")
        self.answer("Yes, I trust" if trusted else "No, I don't trust")
        self.page.locator(".explorer-folders-view .monaco-list-row").first.wait_for()

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if failure:
            self.page.screenshot(path=self._last_picture)
            print(f"The window at the failure: {self._last_picture}")
        # Leaving the page ends its extension host, which a closed browser would leave waiting.
        self.page.on("dialog", lambda dialog: dialog.accept())
        with contextlib.closing(self._context):
            self.page.goto("about:blank")

    @property
    def status(self):
        return self.page.locator(".statusbar-item[id^='reflexion-lsp.reflexion']")

    @property
    def summary(self):
        return self.page.frame_locator("iframe.webview").last.frame_locator("#active-frame")

    def picture(self, name):
        if PICTURES:
            self.page.screenshot(path=Path(PICTURES, f"{name}.png"))

    def reload(self):
        """Reload the window with no editor open."""
        self.command("View: Close All Editors")
        self.page.locator(".tab").first.wait_for(state="detached")
        with self.page.expect_navigation():  # The browser's own reload may bring the tabs back.
            self.command("Developer: Reload Window")
        self.page.locator(".explorer-folders-view .monaco-list-row").first.wait_for()
        assert self.page.locator(".tab", has_text=".py").count() == 0

    def restart_server(self):
        self.command("Reflexion: Restart Server")

    def answer(self, button):
        self.page.locator(".monaco-dialog-box .monaco-button", has_text=button).first.click()

    def toast(self, text):
        return self.page.locator(".notification-toast", has_text=text).first

    def lens(self, title):
        return self.page.locator(".codelens-decoration a", has_text=title)

    def command(self, title):
        self.pick(f">{title}", title)

    def pick(self, query, row):
        """Tried again if an editor that is still opening takes the focus from the palette."""
        from playwright.sync_api import TimeoutError

        def picked():
            with contextlib.suppress(TimeoutError):
                self.page.keyboard.press("F1")
                self.page.locator(".quick-input-box input").fill(query, timeout=10_000)
                rows = self.page.locator(".quick-input-list .monaco-list-row", has_text=row)
                rows.first.click(timeout=10_000, no_wait_after=True)
                return True

        wait_for(picked, self.screen)

    def enter(self, title, text):
        self.page.locator(".quick-input-title", has_text=title).wait_for()
        self.page.locator(".quick-input-box input").fill(text)
        self.page.keyboard.press("Enter")

    def answer_prompt(self, prompt, text=None):
        """With no text, it takes what is offered."""
        self.page.locator(".quick-input-message", has_text=prompt).wait_for()
        if text is not None:
            self.page.locator(".quick-input-box input").fill(text)
        self.page.keyboard.press("Enter")

    def screen(self):
        """Not the whole page, which keeps old messages for screen readers."""
        parts = self.page.locator(".monaco-grid-view, .notification-toast, .monaco-dialog-box")
        return "\n".join(parts.all_inner_texts()).replace("\xa0", " ")

    def see(self, text):
        wait_for(lambda: text in self.screen(), lambda: f"No {text!r} in:\n{self.screen()}")

    def open(self, path, line=1):
        self.page.keyboard.press("Control+1")  # Not over the review.
        if Path(path).exists():
            self.pick(f"{path}:{line}", Path(path).name)
        else:  # Quick Open finds only what is on disk.
            self.page.locator(f".tab[data-resource-name='{Path(path).name}']").click()
        self.page.locator(f"{EDITOR}.focused[data-uri$='/{quote(Path(path).name)}']").wait_for()
        self.page.keyboard.press("Control+k")
        self.page.keyboard.press("Enter")  # Keep it open when the next file is opened.
        if Path(path).suffix == ".py":
            self.status.wait_for()

    def open_new(self, path):
        """An editor whose file is not there: VS Code's own way needs its command line."""
        path.touch()
        self.open(path)
        self.page.keyboard.insert_text("#")
        # A lens shows that the server has seen the empty file, so it is not taken for deleted.
        self.open(next(path.parent.glob("test_*.py")))
        self.lens("Run test").first.wait_for()
        self.open(path)
        path.unlink()

    def text(self):
        lines = self.page.locator(f"{EDITOR} .view-lines > .view-line")
        return "\n".join(lines.evaluate_all(LINES_IN_ORDER))

    def is_unsaved(self):
        return self.page.locator(".tab.active.dirty").count() > 0

    def replace_line(self, line, text):
        self.page.locator(f"{EDITOR} .view-lines").click()
        for key in ("Control+Home", *["ArrowDown"] * (line - 1), "Shift+End"):
            self.page.keyboard.press(key)
        self.page.keyboard.insert_text(text)
        wait_for(lambda: text in self.text(), self.text)

    def revert(self):
        self.command("File: Revert File")

    def undo(self):
        self.page.keyboard.press("Control+z")
        across_files = self.page.locator(".monaco-dialog-box .monaco-button", has_text="Undo in")
        wait_for(lambda: across_files.count() or self.is_unsaved(), self.screen)
        if across_files.count():
            across_files.click()

    def code_action(self, title):
        from playwright.sync_api import TimeoutError

        row = self.page.locator(".action-widget .monaco-list-row.focused", has_text=title)

        def is_offered():
            """VS Code drops the request if the cursor or the diagnostics change meanwhile."""
            self.page.keyboard.press("Control+.")
            with contextlib.suppress(TimeoutError):
                row.wait_for(timeout=8000)
                return True
            self.page.keyboard.press("Escape")
            return False

        if "fix" in title:
            self.lens("Reflexion fix").first.wait_for()
        wait_for(is_offered, self.screen)
        self.page.keyboard.press("Enter")

    def see_review(self, *texts):
        self.summary.locator("nav").get_by_role("link", name="Apply").wait_for()
        summary = self.summary.locator("body:has(nav)")

        def shown():
            return summary.inner_text().replace("\xa0", " ")

        wait_for(lambda: all(text in shown() for text in texts), shown)

    def see_in_review(self, text):
        self.summary.get_by_text(text).first.wait_for()

    def see_no_review(self):
        self.page.locator(".tab", has_text="Reflexion: ").wait_for(state="detached")

    def see_note(self, text):
        self.page.locator(f"{EDITOR} .squiggly-info").first.wait_for()
        self.page.keyboard.press("F8")
        self.see(text)
        self.page.keyboard.press("Escape")

    def see_problems(self, *texts):
        self.command("View: Focus Problems")
        for text in texts:
            self.page.locator(".markers-panel .monaco-list-row", has_text=text).first.wait_for()
        self.picture("problems")
        self.page.keyboard.press("Control+j")

    def see_change_in_small_windows(self, text):
        line, frame = self.summary.locator(".added", has_text=text), self.summary.locator("html")
        for width, height in ((900, 600), (1280, 800)):
            before = frame.evaluate("innerWidth")
            self.page.set_viewport_size({"width": width, "height": height})
            wait_for(lambda was=before: frame.evaluate("innerWidth") != was)
            wait_for(lambda: line.evaluate(IS_WHOLE), self.screen)
            self.picture(f"review-{width}")

    def start_search(self, text):
        self.page.keyboard.press("Control+Shift+f")
        self.page.locator(".search-view textarea:focus").wait_for()
        self.page.keyboard.press("Control+a")
        self.page.keyboard.type(text)

    def end_search(self, text):
        """Types on once a review has come, and returns all that the search holds."""
        self.see_review()
        self.page.keyboard.type(text)
        self.picture("search")
        typed = self.page.locator(".search-view textarea:focus").input_value()
        self.page.keyboard.press("Control+Shift+e")
        return typed

    def clear(self):
        self.command("Reflexion: Clear Notes and Failures")

    # Both click twice, as many people do.
    def apply(self):
        self.summary.get_by_role("link", name="Apply").dblclick()

    def discard(self):
        self.summary.get_by_role("link", name="Discard").dblclick()

    def start(self, job):
        self.command(f"Reflexion: {JOBS[job]}")

    def select_all(self):
        self.page.locator(f"{EDITOR} .view-lines").click()
        self.page.keyboard.press("Control+a")

    def mark_wrong(self):
        self.summary.get_by_role("link", name="Wrong").first.click()

    def next_review(self):
        self.summary.get_by_role("link", name="Fix for").click()

    def undo_fix(self):
        self.command("Reflexion: Undo Fix")

    def undo_as_offered(self):
        self.toast("Applied").get_by_role("button", name="Undo").click()

    def save_the_rest(self):
        self.toast("pytest will not see").get_by_role("button", name="Save").click()

    def type_at_end(self, text):
        """With no click, so that it goes wherever the keyboard is."""
        self.page.keyboard.press("Control+End")
        self.page.keyboard.type(text)

    def choose(self, label):
        self.page.locator(".quick-input-list .monaco-list-row", has_text=label).first.click()

    def retry(self, hint):
        self.command("Reflexion: Try Again with a Hint")
        self.enter("try again", hint)

    def cancel(self):
        self.status.filter(has_text="Cancel").click()

    def see_idle(self):
        wait_for(lambda: self._status_text() in ("", "Reflexion"), self.screen)

    def reset(self):
        """Leave nothing of one scenario for the next."""
        self.page.keyboard.press("Escape")
        if "Cancel" in self._status_text():
            self.cancel()
        if "review" in self._status_text():
            self.command("Reflexion: Discard Fix")
        self.see_idle()
        unsaved = self.page.locator(".tab.dirty").count()
        self.command("View: Close All Editors")
        if unsaved:
            self.answer("Don't Save")
        self.command("Notifications: Clear All Notifications")

    def _status_text(self):
        return "".join(self.status.all_inner_texts()).strip()
