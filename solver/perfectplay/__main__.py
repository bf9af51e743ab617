from perfectplay.cli import run

run()
