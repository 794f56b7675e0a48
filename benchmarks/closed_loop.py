"""Drive a simulated robot through seeded rooms, steered by each source of obstacles in turn.

Each drive's result is kept in DIR, so an interrupted run goes on where it stopped.
"""

import json
import multiprocessing
from argparse import ArgumentParser
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from tqdm import tqdm

from vmde_ros.backends.threads import keep_freed_memory, limit_threads
from vmde_ros.errors import VmdeError
from vmde_ros.evaluation.course_drive import Ending, drive_course
from vmde_ros.evaluation.perception import PERCEPTIONS
from vmde_ros.files import write_text
from vmde_ros.settings import Settings, parse_overrides
from vmde_ros.simulation.courses import course


def room_numbers(text: str) -> list[int]:
    """From `0-7,12`."""
    spans = [[int(end) for end in span.split("-")] for span in text.split(",")]
    return sorted({number for span in spans for number in range(span[0], span[-1] + 1)})


def drive(job: tuple[str, int, Settings, Path]) -> dict:
    source, room, settings, path = job
    changed = {
        name: str(value)
        for name, value in asdict(settings).items()
        if value != getattr(Settings, name)
    }
    if path.exists():
        result = json.loads(path.read_text())
        if result["settings"] != changed:
            raise VmdeError(f"{path} was driven with other settings. Choose another folder.")
        return result
    limit_threads(1)
    keep_freed_memory()
    chosen = course(room)
    driven = drive_course(chosen, PERCEPTIONS[source](settings))
    result = {"source": source, "room": room, "hazard": chosen.hazard.value, "settings": changed}
    result |= asdict(driven) | {"ending": driven.ending.value}
    write_text(path, json.dumps(result))
    return result


def print_table(results: list[dict], sources: list[str]) -> None:
    def cell(drives: list[dict]) -> str:
        endings = Counter(Ending(each["ending"]) for each in drives)
        return f"{endings[Ending.GOAL]} / {endings[Ending.COLLISION]} / {len(drives)}"

    print(f"{'goals / collisions / rooms':30}" + "".join(f"{source:>15}" for source in sources))
    for hazard in [*dict.fromkeys(each["hazard"] for each in results), "all"]:
        drives = [each for each in results if hazard in (each["hazard"], "all")]
        cells = (cell([each for each in drives if each["source"] == source]) for source in sources)
        print(f"{hazard:30}" + "".join(f"{text:>15}" for text in cells))
    for each in results:
        if Ending(each["ending"]) is Ending.COLLISION:
            print(f"collision: {each['source']}, room {each['room']}, at {each['seconds']} s")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True)
    parser.add_argument("--rooms", type=room_numbers, default="0-39", help="such as 0-7,12")
    parser.add_argument("--sources", nargs="+", choices=PERCEPTIONS, default=list(PERCEPTIONS))
    parser.add_argument("--workers", type=int, default=2, help="processes, of one thread each")
    parser.add_argument("-p", dest="overrides", metavar="name:=value", action="append", default=[])
    arguments = parser.parse_args()
    settings = Settings(threads=1).updated(parse_overrides(arguments.overrides))
    jobs = [
        (source, room, settings, arguments.output / f"{source}-{room}.json")
        for room in arguments.rooms
        for source in arguments.sources
    ]
    with multiprocessing.get_context("spawn").Pool(arguments.workers) as pool:
        results = list(tqdm(pool.imap(drive, jobs), total=len(jobs), unit="drive", disable=None))
    print_table(results, arguments.sources)


if __name__ == "__main__":
    main()
