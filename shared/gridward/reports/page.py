"""Templates and figures into one offline file. Templates escape everything that they are given."""

import base64
import io
from typing import Any

import jinja2
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Told apart with any kind of colour vision.
BLUE, RED, GREY = "#0072b2", "#d55e00", "#555555"

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined
)


def render(template: str, **values: Any) -> str:
    """Fill in a template."""
    return _TEMPLATES.get_template(template).render(values)


def new_axes(x_label: str, y_label: str) -> Axes:
    """A figure with one labelled plot."""
    axes = Figure(figsize=(6.4, 3.8), layout="constrained").add_subplot(
        xlabel=x_label, ylabel=y_label
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return axes


def as_image(axes: Axes) -> str:
    """The plot, with its legend, as the `src` of an image."""
    figure, content = axes.get_figure(root=True), io.BytesIO()
    assert figure is not None
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize="small")
    figure.savefig(content, format="svg", dpi=200, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()
