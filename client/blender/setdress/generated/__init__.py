"""Objects whose geometry Blender computes: those with modifiers or shape keys, curves, text and the like.

The source stays in the artist's file, and the level gets the **result**: a mesh of its own or, if there are
instances, a prefab. It goes one way only. Nothing from the level is written over the source, so no stack of
modifiers is ever replaced or applied twice. After an undo or a reopening the result is simply worked out
again, and compared with what was last sent.

`evaluation` asks Blender what an object comes to, `result` is the record of what was sent, and `publisher`
turns the difference into commands.
"""
