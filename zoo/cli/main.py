"""The entry point. It imports no more than the command needs, so that help is instant."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zoo import __version__
from zoo.cli.commands import COMMANDS, Call, Command
from zoo.errors import UserError, nearest

EXIT_WRONG_CALL, EXIT_INTERRUPTED = 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    if argv is None:
        # The collector would search the libraries' objects again and again: a tenth of a short run.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may hold letters that the terminal lacks
        sys.stdout.reconfigure(errors="replace")
    if (here := str(Path.cwd())) not in sys.path:  # so that _target_ finds a user's modules
        sys.path.append(here)
    try:
        return _run(arguments)
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
    except BrokenPipeError:  # as in `cytozoo info NAME | head`
        return 0
    except OSError as error:
        print(f"error: {error.filename or 'a file'}: {error.strerror or error}.", file=sys.stderr)
    except KeyboardInterrupt:
        print("Interrupted. With the same -o, train, sweep and analyze go on from here.", file=sys.stderr)
        return EXIT_INTERRUPTED
    return EXIT_WRONG_CALL


def _run(arguments: list[str]) -> int:
    name, *rest = arguments or ["--help"]
    if name in ("-h", "--help", "--version"):
        print(f"cytozoo {__version__}" if name == "--version" else _overview())
        return 0 if arguments else EXIT_WRONG_CALL
    if name not in COMMANDS:
        raise UserError(f"There is no command '{name}'. {nearest(name, COMMANDS)}")
    command = COMMANDS[name]
    parser = _parser(name, command)
    options = vars(parser.parse_intermixed_args(rest))
    call = _sorted_out(name, options.pop("words"), options)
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
    """An existing path is an input, even if it holds '='."""

    def is_setting(word: str) -> bool:
        return ("=" in word or word.startswith("~")) and not os.path.exists(os.path.expanduser(word))  # noqa: PTH110, PTH111

    return Call(
        name, [word for word in words if not is_setting(word)], list(filter(is_setting, words)), options
    )
