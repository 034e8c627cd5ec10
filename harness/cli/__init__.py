"""The `harness` command: thin commands over the public functions, which they import only when they run."""

import atexit
import gc
import sys
import traceback

import typer

from harness.cli import audit, check, compare, data, inspect, report, run, score, splits, studies, table
from harness.cli.output import set_up_streams
from harness.errors import InputError

app = typer.Typer(
    help="Does a published figure hold? Train, score and audit medical-image classifiers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("run")(run.command)
app.command("report")(report.command)
app.command("table")(table.command)
app.command("score")(score.command)
app.command("check")(check.command)
app.command("inspect")(inspect.command)
app.command("audit")(audit.command)
app.command("splits")(splits.command)
app.command("compare")(compare.command)
app.add_typer(data.command, name="data")
app.command("list")(studies.list_)
app.command("new")(studies.new)


def main() -> None:
    atexit.register(gc.freeze)  # or Python's last search for garbage takes a tenth of a second
    gc.set_threshold(50_000)  # by default, such searches take up to a tenth of a report
    set_up_streams()
    try:
        app(prog_name="harness")
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except Exception:
        traceback.print_exc()
        sys.exit(4)  # Python's own status, 1, would mean a finding
