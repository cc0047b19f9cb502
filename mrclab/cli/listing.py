"""`mrclab list`."""

from mrclab.cli.output import say, table
from mrclab.inputs.document import read_document
from mrclab.inputs.schema import shipped_folder, shipped_names


def list_shipped() -> None:
    rows = []
    for name, path in shipped_names("topologies").items():
        comments = [
            line[1:].strip() for line in path.read_text(encoding="utf-8").splitlines() if line.startswith("#")
        ]
        rows.append([name, " ".join(comments)])
    table(["topology", ""], rows)
    say()
    experiments = {name: read_document(path).data for name, path in shipped_names("experiments").items()}
    table(
        ["experiment", "engine", ""],
        [[n, e.get("engine", ""), e["description"].strip()] for n, e in experiments.items()],
    )
    say(
        f"\nTheir files, to copy and change, are in {shipped_folder('topologies')} and {shipped_folder('experiments')}"
    )
