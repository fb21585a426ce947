"""The iris command."""

import gc


def main() -> None:
    # Until an agent is opened. Searching modules for garbage as they load takes a tenth of a cold start.
    gc.disable()
    try:
        from iris_cli.app import run_app

        run_app()
    except KeyboardInterrupt:
        raise SystemExit(130) from None
