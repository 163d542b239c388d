"""The entry point. It imports no more than the command needs, so that help is instant."""

import argparse
import glob
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from zoo import __version__
from zoo.cli.commands import COMMANDS, Call, Command
from zoo.cli.interruption import MESSAGE, Interruption
from zoo.errors import Failure, UserError, nearest
from zoo.garbage_collection import tune_collector
from zoo.io.files import natural_order

EXIT_NO_RESULT, EXIT_INTERRUPTED = 2, 130
OVERVIEW = """usage: cytozoo COMMAND [INPUT ...] [key=value ...] [-o DIR]

A model zoo for cell phenotyping, and the assays built on it.

{}

`cytozoo COMMAND --help` lists a command's settings. `cytozoo demo` is a good start."""


def _print_failure(failure: Failure) -> None:
    print(f"error: {failure.reason}", file=sys.stderr)


def main(argv: Sequence[str] | None = None, on_failure: Callable[[Failure], None] = _print_failure) -> int:
    """Run a command, and give its exit status. Without ``argv``, it takes the process for its own."""
    interruption = Interruption()
    if argv is None:
        interruption.listen()
        tune_collector()
    try:
        return _run(sys.argv[1:] if argv is None else list(argv))
    except BrokenPipeError:  # as in `cytozoo info NAME | head`
        return 0
    except BaseException as error:  # a panic in Polars is no Exception
        if interruption.status or isinstance(error, KeyboardInterrupt):  # a library may have disguised it
            print(MESSAGE, file=sys.stderr)
            return interruption.status or EXIT_INTERRUPTED
        if (failure := _expected_failure(error)) is None and argv is not None:
            raise
        on_failure(failure or _log_bug(error))
        return EXIT_NO_RESULT
    finally:
        if argv is None:
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.SIG_DFL)


def _expected_failure(error: BaseException) -> Failure | None:
    if isinstance(error, UserError):
        return Failure.from_error(error)
    if isinstance(error, MemoryError):
        return Failure("There is not enough memory. Close other programs, or use fewer workers or less data.")
    if isinstance(error, OSError):
        remedy = " If another program has it open, close it." if isinstance(error, PermissionError) else ""
        return Failure(f"{error.filename or 'a file'}: {error.strerror or error}.{remedy}")
    return None


def _log_bug(error: BaseException) -> Failure:
    import tempfile
    import traceback

    with tempfile.NamedTemporaryFile("w", -1, "utf-8", prefix="cytozoo_", suffix=".log", delete=False) as log:
        print(f"cytozoo {__version__}, Python {sys.version} on {sys.platform}", ascii(sys.argv[1:]), file=log)
        traceback.print_exception(error, file=log)
    cause = f"{type(error).__name__}: {error}".splitlines()[0]
    return Failure(f"cytozoo has a bug ({cause}). Please report it, with {log.name}.")


def _run(arguments: list[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may hold letters that the terminal lacks
        sys.stdout.reconfigure(errors="replace")
    if (here := str(Path.cwd())) not in sys.path:  # so that a user's own modules are found
        sys.path.append(here)
    name, *rest = arguments or ["--help"]
    if name in ("-h", "--help", "--version"):
        purposes = "\n".join(f"  {verb:<10}{command.purpose}" for verb, command in COMMANDS.items())
        print(f"cytozoo {__version__}" if name == "--version" else OVERVIEW.format(purposes))
        return 0 if arguments else EXIT_NO_RESULT
    if name not in COMMANDS:
        raise UserError(f"There is no command '{name}'. {nearest(name, COMMANDS)}")
    command = COMMANDS[name]
    parser = _parser(name, command)
    parsed, unknown = parser.parse_known_intermixed_args(rest)
    if flags := [word for word in unknown if word.startswith("-") and not _exists(word)]:
        parser.error(f"unrecognized arguments: {' '.join(flags)}")
    options = vars(parsed)
    call = _classify_words(name, [*options.pop("words"), *unknown], options)
    if options["help"]:
        print(parser.format_help() + command.settings_help(call))
        return 0
    command.check_inputs(call)
    return command.run(call)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. Settings are written key=value; see {self.prog} --help.")


def _parser(name: str, command: Command) -> argparse.ArgumentParser:
    parser = _Parser(f"cytozoo {name}", f"cytozoo {name} {command.usage}", command.purpose, add_help=False)
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument("-h", "--help", action="store_true", help="show this help")
    for flags, keywords in command.options.items():
        parser.add_argument(*flags.split(), **keywords)
    return parser


def _classify_words(name: str, words: list[str], options: dict[str, Any]) -> Call:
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
