"""The server's page in a real Chromium, watched for anything that it must never do."""

import re
import shutil
from contextlib import asynccontextmanager
from importlib.util import find_spec
from urllib.parse import urlsplit

import pytest

from support.serving import TOKEN

# The same engine; the first is much lighter.
_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser")
_OFF_THE_NETWORK = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_REPORT_VIOLATIONS = "addEventListener('securitypolicyviolation', e => console.error('CSP: ' + e.blockedURI))"
_OPEN_EACH = "all => Promise.all(all.map(d => new Promise(done => { d.ontoggle = done; d.open = true })))"
# It only keeps a broken test from hanging.
_PATIENCE_MS = 30_000


def expect(subject):
    from playwright import async_api

    async_api.expect.set_options(timeout=_PATIENCE_MS)
    return async_api.expect(subject)


class Tab:
    """`faults` gathers console errors, exceptions, dialogs, CSP violations and requests to other origins."""

    def __init__(self, page):
        self.page, self.faults, self._origin, self._excused = page, [], None, []
        self.main = page.get_by_role("main")
        self.composer = page.get_by_role("textbox", name="Message")
        self.approval = page.get_by_role("region", name="Approval needed")
        page.on("console", self._logged)
        page.on("pageerror", lambda error: self.faults.append(f"exception: {error}"))
        page.on("dialog", self._interrupted)
        page.context.on("request", self._requested)

    async def open(self, url, route="", token=TOKEN):
        self._origin = urlsplit(str(url)).netloc
        await self.page.goto(f"{str(url).rstrip('/')}/{f'#token={token}' if token else ''}")
        if route:
            await self.page.evaluate("route => { location.hash = route }", route)

    def excuse(self, pattern):
        """Chromium logs each request that fails, even one that the test means to."""
        self._excused.append(f"Failed to load resource: .*({pattern})")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name)

    async def say(self, text):
        await self.composer.fill(text)
        await self.composer.press("Enter")

    async def attach(self, name, data, media_type="text/plain"):
        file = {"name": name, "mimeType": media_type, "buffer": data}
        await self.page.locator("input[type=file]").set_input_files(file)

    async def download(self, button):
        async with self.page.expect_download() as download:
            await button.click()
        saved = await download.value
        return saved.suggested_filename, (await saved.path()).read_bytes()

    async def sees(self, *texts):
        for text in texts:
            await expect(self.main.get_by_text(text).filter(visible=True).first).to_be_visible()

    async def unfold(self):
        """Opens everything that is collapsed."""
        closed = self.main.locator("details:not([open])")
        while await closed.count():
            await closed.evaluate_all(_OPEN_EACH)

    async def tab_to(self, target, key="Tab"):
        await expect(target).to_be_visible()
        for _ in range(40):
            await self.page.keyboard.press(key)
            if await target.evaluate("one => one === document.activeElement"):
                assert await target.evaluate("one => getComputedStyle(one).outlineStyle") == "solid"
                return
        pytest.fail(f"The keyboard doesn't reach {target}.")

    async def sideways_scroll(self):
        return await self.page.locator("html, .scroller, .step, dialog").evaluate_all(
            "all => Math.max(...all.map(one => one.scrollWidth - one.clientWidth))"
        )

    def _logged(self, message):
        if message.type == "error" and not any(re.match(one, message.text) for one in self._excused):
            self.faults.append(f"console: {message.text} at {message.location['url']}")

    async def _interrupted(self, dialog):
        self.faults.append(f"dialog: {dialog.message}")
        await dialog.dismiss()

    def _requested(self, request):
        if urlsplit(request.url.removeprefix("blob:")).netloc != self._origin:
            self.faults.append(f"request: {request.url}")


@asynccontextmanager
async def watched_tab(*flags):
    if not (chromium := next(filter(None, map(shutil.which, _PROGRAMS)), None)):
        pytest.skip("needs Chromium on PATH")
    if not (find_spec("playwright") and find_spec("fastapi")):
        pytest.skip("needs Playwright and the server extra")
    from playwright.async_api import async_playwright

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=[*_OFF_THE_NETWORK, *flags])
        page = await browser.new_page(viewport={"width": 1280, "height": 800}, locale="en-GB")
        page.set_default_timeout(_PATIENCE_MS)
        await page.add_init_script(_REPORT_VIOLATIONS)
        watched = Tab(page)
        yield watched
        await browser.close()
    assert not watched.faults, watched.faults


@pytest.fixture
async def tab(agents):
    """It closes before the servers of `agents` do."""
    async with watched_tab() as watched:
        yield watched
