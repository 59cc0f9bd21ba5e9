"""Fills in the HTML reports, each of which is one file that needs no network."""

import base64

from simreal_ros.common.text import percent


def fill(package: str, template: str, **facts: object) -> bytes:
    """Renders a Jinja template. All text is escaped, so whatever users wrote stays text.

    Args:
        package: The package whose folder holds the template. It may include those in
            ``common/templates``.
        template: The template's file name.
        facts: The template's variables. One that it uses and is not given raises.

    Returns:
        The page, in UTF-8.
    """
    import jinja2  # slow to import

    folders = [jinja2.PackageLoader(package, ""), jinja2.PackageLoader("simreal_ros.common")]
    pages = jinja2.Environment(
        loader=jinja2.ChoiceLoader(folders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    pages.filters.update(percent=percent, picture=_data_url)
    return pages.get_template(template).render(**facts).encode(errors="replace")


def _data_url(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
