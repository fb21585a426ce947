"""The two tools: their arguments, the requests that these make, and the text that comes back."""

from abc import ABC, abstractmethod
from typing import Annotated, ClassVar, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator

from iris_domain.cleaning import Cleaner
from iris_domain.config.fields import Section, Text, rule_error
from iris_domain.tools import ToolResult
from iris_wire.fields import JsonObject, as_objects, as_text

MAX_EXCERPT_CHARS = 2000


class Operation(Section, ABC):
    """A subclass's fields are both the tool's arguments and the request's. Its docstring is for the model."""

    tool_name: ClassVar[str]
    path: ClassVar[str]

    def request(self) -> JsonObject:
        return self.model_dump(mode="json", exclude_defaults=True)

    @abstractmethod
    def result(self, reply: JsonObject, cleaner: Cleaner) -> ToolResult: ...


class WebSearch(Operation):
    """Search the web. Gives each page's title, URL and an excerpt."""

    tool_name = "web_search"
    path = "/search"

    query: Text = Field(max_length=400, description="A short query about one subject.")
    max_results: int = Field(default=5, ge=1, le=20)
    time_range: Literal["day", "week", "month", "year"] | None = Field(
        default=None, description="Only pages published or updated within the last such period."
    )
    include_domains: tuple[Text, ...] = Field(
        default=(), max_length=300, description="Search only these sites, such as python.org."
    )
    exclude_domains: tuple[Text, ...] = Field(default=(), max_length=150, description="Skip these sites.")

    def request(self) -> JsonObject:
        # Always said, so that the default which the model was told holds even if Tavily's changes.
        return super().request() | {"max_results": self.max_results}

    def result(self, reply: JsonObject, cleaner: Cleaner) -> ToolResult:
        hits = as_objects(reply["results"])[: self.max_results]
        text = "\n\n".join(f"{number}. {_describe_hit(hit, cleaner)}" for number, hit in enumerate(hits, 1))
        return ToolResult(text=text or "No results. Try other words, or fewer filters.")


def _describe_hit(hit: JsonObject, cleaner: Cleaner) -> str:
    title, url, excerpt = (" ".join(as_text(hit.get(name)).split()) for name in ("title", "url", "content"))
    if len(excerpt := cleaner.text(excerpt)) > MAX_EXCERPT_CHARS:
        excerpt = f"{excerpt[:MAX_EXCERPT_CHARS]}..."
    return "\n".join(filter(None, (title, url, excerpt)))


def _web_address(value: str) -> str:
    url = urlsplit(value)
    if url.scheme not in ("http", "https") or not url.hostname:
        raise rule_error("must be a whole address that starts with https:// or http://")
    return value.strip()


class WebFetch(Operation):
    """Read public web pages, as Markdown."""

    tool_name = "web_fetch"
    path = "/extract"

    urls: tuple[Annotated[str, AfterValidator(_web_address)], ...] = Field(
        min_length=1, max_length=20, description="Whole addresses, such as https://example.com/page."
    )

    @field_validator("urls", mode="before")
    @classmethod
    def _accept_a_bare_url(cls, urls: object) -> object:
        return [urls] if isinstance(urls, str) else urls

    def request(self) -> JsonObject:
        return {"urls": list(dict.fromkeys(self.urls))}

    def result(self, reply: JsonObject, cleaner: Cleaner) -> ToolResult:
        pages, problems = {}, {}
        for page in as_objects(reply["results"]):
            if content := as_text(page.get("raw_content")).strip():
                pages[as_text(page.get("url"))] = content
            else:
                problems[as_text(page.get("url"))] = "The page has no text."
        for failure in as_objects(reply.get("failed_results")):
            problems[as_text(failure.get("url"))] = as_text(failure.get("error")) or "No reason was given."
        # Counted first, since a page may come back under another spelling of its address.
        if len(pages) + len(problems) < len(set(self.urls)):
            unmentioned = [url for url in self.urls if url not in pages and url not in problems]
            problems |= dict.fromkeys(unmentioned, "Nothing came back under this address.")
        # Failures lead, because only the start of a long result reaches the model at once.
        sections = [f"Could not fetch {url}: {problem}" for url, problem in problems.items()]
        sections += [f"Page: {url}\n{content}" for url, content in pages.items()]
        return ToolResult(text="\n\n".join(sections), is_error=not pages)
