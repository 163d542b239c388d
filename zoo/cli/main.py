"""The entry point. It imports no more than the command needs, so that help is instant."""

import argparse
import glob
import io
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zoo import __version__
from zoo.cli.commands import COMMANDS, Call, Command
from zoo.cli.interruption import MESSAGE, Interruption
from zoo.errors import UserError, nearest
from zoo.garbage_collection import tune_collector
from zoo.io.files import natural_order

EXIT_NO_RESULT, EXIT_INTERRUPTED = 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status. Without ``argv``, it takes the process for its own."""
    if argv is not None:
        return _explaining_errors(list(argv), Interruption())
    (interruption := Interruption()).listen()
    tune_collector()
    try:
        return _explaining_errors(sys.argv[1:], interruption)
    except BaseException as error:  # a panic in Polars is no Exception
        _report_bug(error)
        return EXIT_NO_RESULT
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)


def _explaining_errors(arguments: list[str], interruption: Interruption) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may hold letters that the terminal lacks
        sys.stdout.reconfigure(errors="replace")
    if (here := str(Path.cwd())) not in sys.path:  # so that a user's own modules are found
        sys.path.append(here)
    try:
        return _run(arguments)
    except BrokenPipeError:  # as in `cytozoo info NAME | head`
        return 0
    except BaseException as error:
        if interruption.status or isinstance(error, KeyboardInterrupt):  # a library may have disguised it
            print(MESSAGE, file=sys.stderr)
            return interruption.status or EXIT_INTERRUPTED
        if not isinstance(error, UserError | OSError | MemoryError):
            raise
        print(f"error: {_explained(error)}", file=sys.stderr)
        return EXIT_NO_RESULT


def _explained(error: UserError | OSError | MemoryError) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory. Close other programs, or use fewer workers or less data."
    if isinstance(error, UserError):
        return str(error)
    remedy = " If another program has it open, close it." if isinstance(error, PermissionError) else ""
    return f"{error.filename or 'a file'}: {error.strerror or error}.{remedy}"


def _report_bug(error: BaseException) -> None:
    import tempfile
    import traceback

    with tempfile.NamedTemporaryFile("w", -1, "utf-8", prefix="cytozoo_", suffix=".log", delete=False) as log:
        print(f"cytozoo {__version__}, Python {sys.version} on {sys.platform}", ascii(sys.argv[1:]), file=log)
        traceback.print_exception(error, file=log)
    cause = f"{type(error).__name__}: {error}".splitlines()[0]
    print(f"error: cytozoo has a bug ({cause}). Please report it, with {log.name}.", file=sys.stderr)


def _run(arguments: list[str]) -> int:
    name, *rest = arguments or ["--help"]
    if name in ("-h", "--help", "--version"):
        print(f"cytozoo {__version__}" if name == "--version" else _overview())
        return 0 if arguments else EXIT_NO_RESULT
    if name not in COMMANDS:
        raise UserError(f"There is no command '{name}'. {nearest(name, COMMANDS)}")
    command = COMMANDS[name]
    parser = _parser(name, command)
    parsed, unknown = parser.parse_known_intermixed_args(rest)
    if flags := [word for word in unknown if word.startswith("-") and not _exists(word)]:
        parser.error(f"unrecognized arguments: {' '.join(flags)}")
    options = vars(parsed)
    call = _sorted_out(name, [*options.pop("words"), *unknown], options)
    if options["help"]:
        print(parser.format_help() + command.settings_help(call))
        return 0
    if not command.fewest_inputs <= len(call.inputs) <= command.most_inputs:
        stray = f"'{call.inputs[-1]}' is not understood. " if len(call.inputs) > command.most_inputs else ""
        raise UserError(f"{stray}Usage: cytozoo {name} {command.usage}")
    return command.run(call)


def _overview() -> str:
    lines = [f"  {name:<10}{command.purpose}" for name, command in COMMANDS.items()]
    return "\n".join(
        [
            "usage: cytozoo COMMAND [INPUT ...] [key=value ...] [-o DIR]",
            "\nA model zoo for cell phenotyping, and the assays built on it.\n",
            *lines,
            "\n`cytozoo COMMAND --help` lists a command's settings. `cytozoo demo` is a good start.",
        ]
    )


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> Any:
        raise UserError(f"{message}. Settings are written key=value; see {self.prog} --help.")


def _parser(name: str, command: Command) -> argparse.ArgumentParser:
    parser = _Parser(f"cytozoo {name}", f"cytozoo {name} {command.usage}", command.purpose, add_help=False)
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument("-h", "--help", action="store_true", help="show this help")
    for flags, keywords in command.options:
        parser.add_argument(*flags, **keywords)
    return parser


def _sorted_out(name: str, words: list[str], options: dict[str, Any]) -> Call:
    """An existing path is an input, even if it holds '=' or begins with '-'."""
    call = Call(name, [], [], options)
    for word in words:
        if _exists(word):
            call.inputs.append(word)
        elif "=" in word or (word.startswith("~") and not word.startswith(("~/", "~\\"))):
            call.overrides.append(word)
        else:  # cmd and PowerShell leave a pattern such as *.tif to the program
            call.inputs.extend(sorted(glob.glob(os.path.expanduser(word)), key=natural_order) or [word])  # noqa: PTH111, PTH207
    return call


def _exists(word: str) -> bool:
    return os.path.exists(os.path.expanduser(word))  # noqa: PTH110, PTH111, as a Path refuses too long a name
