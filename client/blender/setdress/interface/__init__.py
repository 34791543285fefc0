"""The panel, its operators and the viewport overlay."""
