"""Serve the pages of a wasm experiment on loopback, for any browser."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        metavar="DIR",
        nargs="?",
        default="optbench-out",
        help="the output_dir of a wasm experiment, or one variant's build; default: %(default)s",
    )
    parser.add_argument(
        "--port",
        type=int,
        default=8000,
        help="the port, or 0 for any free one; default: %(default)s",
    )


def execute(arguments: argparse.Namespace) -> int:
    from compiler_opt.suites.wasm.server import open_site
    from compiler_opt.support import console
    from compiler_opt.support.files import user_path

    with open_site(user_path(arguments.folder), arguments.port) as server:
        print(server.url, flush=True)
        port = server.server_port
        console.note(
            f"From another computer, first run there: ssh -N -L {port}:127.0.0.1:{port} THIS_HOST",
            f"For an Android device on USB: adb reverse tcp:{port} tcp:{port}",
            "Ctrl-C stops the server.",
        )
        server.serve_forever()
    return 0
