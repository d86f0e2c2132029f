"""Working a panel as a user would, without a browser."""

import html
import re
import threading

import ipywidgets


def visible(widget):
    if widget.layout.display != "none":
        yield widget
        for child in getattr(widget, "children", ()):
            yield from visible(child)


def controls(panel, kind):
    return [widget for widget in visible(panel.widget) if type(widget) is kind]


def markup(panel):
    return "".join(widget.value for widget in visible(panel.widget) if isinstance(widget, ipywidgets.HTML))


def as_text(markup):
    return html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", "", markup, flags=re.DOTALL))


def shown(panel):
    return as_text(markup(panel))


def all_text(panel):
    """Everything that the panel's widgets hold, hidden ones too, and its copy for the saved notebook."""

    def states(widget):
        yield str(widget.get_state())
        for child in getattr(widget, "children", ()):
            yield from states(child)

    return "".join(states(panel.widget)) + panel._repr_html_()


def find_button(panel, label):
    (button,) = [each for each in controls(panel, ipywidgets.Button) if each.description == label]
    return button


def forget(panel):
    click(panel, "Forget")
    click(panel, "Forget for good")


def click(panel, label, wait=True):
    button = find_button(panel, label)
    assert not button.disabled
    button.click()
    if wait:
        wait_for_background()


def wait_for_background():
    for thread in threading.enumerate():
        if thread.name == "question":
            thread.join(60)


def type_in(panel, text, kind=ipywidgets.Text):
    (box,) = controls(panel, kind)
    box.value = text
