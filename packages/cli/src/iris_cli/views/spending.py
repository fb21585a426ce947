"""`iris usage`."""

from collections.abc import Sequence

from iris.harness import Usage, UsageTotal
from iris_cli.terminal import dollars
from iris_cli.views.layout import show, styled, table


def show_totals(totals: Sequence[UsageTotal], by: str) -> None:
    whole = UsageTotal(
        key="total",
        usage=sum((total.usage for total in totals), Usage()),
        known_cost_usd=sum(total.known_cost_usd for total in totals),
    )
    table(map(_row, (*totals, whole)), by, "tokens in", "cached", "tokens out", "cost")
    show(styled("Costs are estimates. Deleted conversations are not counted.", "dim"))


def _row(total: UsageTotal) -> list[str]:
    usage, cost = total.usage, dollars(total.known_cost_usd)
    if usage.cost_usd is None and usage.total_tokens:
        cost = f"{cost} + unknown" if total.known_cost_usd else "unknown"
    return [
        total.key,
        *(f"{n:,}" for n in (usage.input_tokens, usage.cached_tokens, usage.output_tokens)),
        cost,
    ]
