"""Talking to the server. Nothing here touches Blender, or ever waits.

There are no threads: Blender crashes if one runs Python while an operator has a context override.
"""
