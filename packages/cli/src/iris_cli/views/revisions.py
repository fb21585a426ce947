"""`iris evolution list`."""

from collections.abc import Sequence

from iris.harness import Revision
from iris_cli.views.layout import show, styled


def show_revisions(revisions: Sequence[Revision]) -> None:
    undone = {revision.undoes for revision in revisions}
    for revision in revisions:
        state = (
            " (undone)"
            if revision.revision_id in undone
            else " (not published)"
            if revision.is_rejected
            else ""
        )
        show(
            styled(f"{revision.revision_id}{state}", "bold"),
            f"  {revision.at.astimezone():%Y-%m-%d %H:%M}  {revision.path}",
        )
        if revision.reason:
            show(styled(revision.reason, "dim"), indent=2)
        if verdict := revision.verdict:
            show(
                f"Cases: {len(verdict.passed)} passed, {len(verdict.failed_before)} failed before too",
                indent=2,
            )
            for name, failure in verdict.broken.items():
                show(styled(f"It breaks {name}: {failure}", "red"), indent=2)
        for hunk in revision.hunks:
            for sign, style, text in (("-", "red", hunk.before), ("+", "green", hunk.after)):
                for line in text.splitlines():
                    show(styled(f"{sign} {line}", style), indent=2)
