"""Write docs/reference.md and config/vmde.yaml from the settings and the outputs."""

import json
import textwrap
from dataclasses import asdict
from pathlib import Path

from vmde_ros.messages.outputs import OUTPUTS
from vmde_ros.settings import RULES, Rule, Settings

ROOT = Path(__file__).parents[1]
DEFAULTS = {name: json.dumps(value) for name, value in asdict(Settings()).items()}


def allowed(rule: Rule) -> str:
    if rule.limits:
        return f"{rule.limits[0]:.10g} to {rule.limits[1]:.10g}"
    return ", ".join(rule.choices)


def tables() -> dict[str, list[str]]:
    """By the heading that each stands under."""
    return {
        "## Published topics": [
            "| Topic | Type | Content |",
            "|---|---|---|",
            *(
                f"| `~/{topic}` | `{output.type.rpartition('/')[2]}` | {output.description} |"
                for topic, output in OUTPUTS.items()
            ),
        ],
        "## Parameters": [
            "| Name | Default | Values | Live | Meaning |",
            "|---|---|---|---|---|",
            *(
                f"| `{name}` | `{DEFAULTS[name]}` | {allowed(rule)} | {'yes' * rule.live} "
                f"| {rule.description} |"
                for name, rule in RULES.items()
            ),
        ],
    }


def reference_page() -> str:
    """The page as it is, with the first table under each of those headings renewed."""
    lines = (ROOT / "docs/reference.md").read_text().splitlines()
    for heading, table in tables().items():
        start = next(i for i in range(lines.index(heading), len(lines)) if lines[i][:1] == "|")
        lines[start : lines.index("", start)] = table
    return "\n".join(lines) + "\n"


def parameter_file() -> str:
    lines = [
        "# Every parameter at its default. Copy this file, and pass the copy as params_file:=FILE.",
        "/**:",
        "  ros__parameters:",
    ]
    for name, rule in RULES.items():
        comment = f"{rule.description} {f'({allowed(rule)})' if allowed(rule) else ''}"
        lines += [f"    # {line}" for line in textwrap.wrap(comment, 94)]
        if name == "camera_mount":
            lines += [
                "    # Give every number a decimal point. This one looks ahead from 0.3 m up:",
                "    # camera_mount: [0.0, 0.0, 0.3, -0.5, 0.5, -0.5, 0.5]",
                "",
            ]
        else:
            lines += [f"    {name}: {DEFAULTS[name]}", ""]
    return "\n".join(lines)


FILES = {ROOT / "docs/reference.md": reference_page, ROOT / "config/vmde.yaml": parameter_file}

if __name__ == "__main__":
    for path, content in FILES.items():
        path.write_text(content())
