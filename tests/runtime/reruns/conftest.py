import pytest

SHOP = """
from iris import tool
from iris.tools import ToolContext

def note(context, text):
    with (context.workspace / "effects").open("a") as file:
        print(text, file=file)

@tool(capabilities=["read"])
def find(order: int, context: ToolContext, detail: bool = False):
    note(context, "find")
    return f"Order {order} cost $500."

@tool(approval=lambda dollars: dollars > 100)
def refund(dollars: int, context: ToolContext):
    note(context, "refund")
    return f"Refunded {dollars}."

@tool(external=True)
def locate(): ...
"""


@pytest.fixture
def shop(agents):
    """Declares the agent. Each of its Python tools leaves a line in `effects` when it really runs."""
    (agents.folder / "shop.py").write_text(SHOP)
    (agents.workspace / "effects").touch()

    def declare(**keys):
        functions = [f"shop:{name}" for name in ("find", "refund", "locate")]
        builtin = ["file.read", "file.list", "file.write", "file.edit", "human.ask"]
        return agents.declare(**{"tools": {"builtin": builtin, "python": {"functions": functions}}} | keys)

    declare()
    return declare
