"""What the tests in both browsers ask of a page."""

PAGES = [f"{task} {kind}" for task in ("risk", "stay") for kind in ("report", "validation", "patient")]
PHONE = {"width": 390, "height": 800}
ALL_DRAWN = "() => !document.querySelector('figure:not([data-drawn])')"
SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll('svg text')]
    .filter(t => t.getScreenCTM()).map(
    t => parseFloat(getComputedStyle(t).fontSize) * Math.hypot(t.getScreenCTM().a, t.getScreenCTM().b)))"""
