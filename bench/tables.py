"""Renders the saved rows as the Markdown tables and the chart of docs/speed.md."""

import math
import statistics
from collections.abc import Iterable

from compare_commands import COMMANDS
from compare_jobs import JOBS
from compare_runtimes import MODELS
from measure import EAGER_FP32, Result

Rows = dict[str, Result]

COMPARISON_HEADINGS = "Speedup | Peak MiB: eager FP32 / optimized / Impasto"


def format_number(value: float) -> str:
    """Formats `value` with three significant digits and no exponent."""
    return f"{value:,.{max(2 - math.floor(math.log10(value)), 0)}f}"


def render_table(headings: str, lines: Iterable[Iterable[object]]) -> str:
    body = ["| " + " | ".join(map(str, line)) + " |" for line in lines]
    return "\n".join([f"| {headings} |", "|---" * (headings.count("|") + 1) + "|", *body]) if body else ""


def get_optimized_measurement(measurements: Result) -> Result | None:
    """Returns the highest rate and the lowest peak memory among the optimized variants."""
    optimized = {name: measurement for name, measurement in measurements.items() if name not in (EAGER_FP32, "impasto")}
    if not optimized:
        return None
    best = max(optimized, key=lambda name: optimized[name]["rate"])
    return {
        "variant": best,
        "rate": optimized[best]["rate"],
        "mib": min(measurement["mib"] for measurement in optimized.values()),
    }


def compute_speedup(measurements: Result) -> float | None:
    optimized = get_optimized_measurement(measurements)
    return measurements["impasto"]["rate"] / optimized["rate"] if optimized else None


def format_cells(measurements: Result, image_count: int = 0) -> list[str]:
    """Returns three rates (durations, if `image_count` is given), then the cells under COMPARISON_HEADINGS."""
    columns = [measurements.get(EAGER_FP32), get_optimized_measurement(measurements), measurements["impasto"]]
    ratio = compute_speedup(measurements)
    speeds = [
        format_number(image_count / measurement["rate"] if image_count else measurement["rate"])
        if measurement
        else "not run"
        for measurement in columns
    ]
    if columns[1] and len(measurements) > 3:
        speeds[1] += f" ({columns[1]['variant']})"
    return [
        *speeds,
        f"{ratio:.2f}x" if ratio else "",
        " / ".join(f"{measurement['mib']:,}" if measurement else "-" for measurement in columns),
    ]


def render_jobs_table(rows: Rows) -> str:
    jobs = {job: rows[job] for job in JOBS if job in rows}
    text = render_table(
        f"Job | Workload | PyTorch eager FP32 | PyTorch optimized | Impasto | {COMPARISON_HEADINGS}",
        ([f"`{job}`", row["workload"], *format_cells(row["measurements"])] for job, row in jobs.items()),
    )
    if ratios := [ratio for row in jobs.values() if (ratio := compute_speedup(row["measurements"]))]:
        text += f"\n\nThe geometric mean of these {len(ratios)} is {statistics.geometric_mean(ratios):.2f}x."
    return text


def render_runtimes_table(rows: Rows) -> str:
    return render_table(
        "Job | Runtime | Images per second | Impasto's speedup | Cosine to float32: mean / minimum",
        (
            [
                f"`{job}`",
                f"`{variant}`",
                format_number(result["rate"]),
                "" if variant == "impasto" else f"{rows[job]['runtimes']['impasto']['rate'] / result['rate']:.2f}x",
                f"{result['mean_cosine']:.4f} / {result['min_cosine']:.4f}",
            ]
            for job in filter(rows.__contains__, MODELS)
            for variant, result in rows[job].get("runtimes", {}).items()
        ),
    )


def render_commands_table(rows: Rows) -> str:
    return render_table(
        f"Command | Images | PyTorch eager FP32, s | PyTorch optimized, s | Impasto, s | {COMPARISON_HEADINGS}",
        (
            [
                f"`{name}` at {rows[name]['size']} px",
                f"{run['image_count']:,}",
                *format_cells(run["measurements"], run["image_count"]),
            ]
            for name in COMMANDS
            if name in rows
            for run in rows[name]["runs"]
        ),
    )


def render_adain_table(rows: Rows) -> str:
    if "adain-script" not in rows:
        return ""
    measurements = {
        "The published script": rows["adain-script"]["script"],
        "`impasto stylize`": rows["adain-script"]["impasto"],
    }
    rates = [measurement["image_count"] / measurement["seconds"] for measurement in measurements.values()]
    lines = (
        [
            name,
            f"{measurement['image_count']:,}",
            format_number(measurement["seconds"]),
            format_number(rate),
            f"{measurement['mib']:,}",
        ]
        for (name, measurement), rate in zip(measurements.items(), rates, strict=True)
    )
    text = render_table("Program | Photos | Seconds | Photos per second | Peak MiB", lines)
    return f"{text}\n\nThat is {format_number(rates[1] / rates[0])} times the script's rate."


def render_scaling_table(rows: Rows) -> str:
    lines = []
    for name in filter(rows.__contains__, COMMANDS):
        largest = rows[name]["runs"][-1]
        runs = [rows[name]["tenth"], {"image_count": largest["image_count"], **largest["measurements"]["impasto"]}]
        seconds = [run["image_count"] / run["rate"] for run in runs]
        counts, memory = (" / ".join(f"{run[key]:,}" for run in runs) for key in ("image_count", "mib"))
        lines.append(
            [f"`{name}`", counts, " / ".join(map(format_number, seconds)), f"{seconds[1] / seconds[0]:.1f}x", memory]
        )
    text = render_table("Command | Images | Seconds | Growth | Peak MiB", lines)
    if "cold-start" in rows:
        text += f"\n\nA new process classifies its first image in {format_number(rows['cold-start']['seconds'])} s."
    return text.strip()


def render_markdown(rows: Rows) -> str:
    sections = {
        "Jobs": (render_jobs_table(rows), JOBS),
        "Embeddings in other runtimes": (render_runtimes_table(rows), MODELS),
        "Whole commands": (render_commands_table(rows), COMMANDS),
        "Against the published AdaIN script": (render_adain_table(rows), ("adain-script",)),
        "Scaling to ten times the images": (render_scaling_table(rows), (*COMMANDS, "cold-start")),
        "Kernels": (rows.get("kernels", {}).get("markdown", "").strip(), ("kernels",)),
    }
    return "\n".join(
        f"### {title}\n{text}\n\n{' '.join(sorted({rows[name]['environment'] for name in names if name in rows}))}\n"
        for title, (text, names) in sections.items()
        if text
    )


def render_chart(rows: Rows) -> str:
    """Returns an SVG with a bar for each job, and for each command at its largest image count."""
    bars = [(job, compute_speedup(rows[job]["measurements"]), "#2a6f97") for job in JOBS if job in rows]
    for name in filter(rows.__contains__, COMMANDS):
        run = rows[name]["runs"][-1]
        bars.append((f"{name}, {run['image_count']:,} files", compute_speedup(run["measurements"]), "#c8691c"))
    timed = [(label, ratio, color) for label, ratio, color in bars if ratio]
    left, top, pitch, max_ratio = 190, 40, 24, math.ceil(max([2.0, *(ratio for _, ratio, _ in timed)]))
    unit, bottom = 400 / max_ratio, top + pitch * len(timed)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="650" height="{bottom + 30}" font-family="sans-serif"'
        ' font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{left}" y="22" font-weight="bold">Speedup over PyTorch optimized</text>',
    ]
    for tick in range(0, max_ratio + 1, math.ceil(max_ratio / 10)):
        x = left + tick * unit
        parts.append(f'<path d="M{x:.1f} {top - 4}V{bottom}" stroke="{"#222" if tick == 1 else "#ddd"}"/>')
        parts.append(f'<text x="{x:.1f}" y="{bottom + 16}" text-anchor="middle">{tick}</text>')
    for index, (label, ratio, color) in enumerate(timed):
        y = top + pitch * index
        parts.append(f'<text x="{left - 8}" y="{y + 14}" text-anchor="end">{label}</text>')
        parts.append(f'<rect x="{left}" y="{y}" width="{ratio * unit:.1f}" height="18" fill="{color}"/>')
        parts.append(f'<text x="{left + ratio * unit + 5:.1f}" y="{y + 14}">{ratio:.2f}x</text>')
    return "\n".join([*parts, "</svg>\n"])
