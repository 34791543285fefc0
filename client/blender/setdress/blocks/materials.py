"""Materials, as a Principled BSDF."""

from collections.abc import Callable
from contextlib import suppress
from typing import cast

import bpy
from bpy.types import Material

from ..fields import Fields, reference, typed
from . import images, node_groups, packing, shader_inputs, simple_shaders, vertex_colors
from .adapter import Adapter, Block, LevelSource, Reading, fraction, is_animated
from .layers import LayerUse
from .packing import Sources
from .shader_inputs import ProceduralError, ShaderInput, UvMapping, upstream

# What each part of a material is read from, and the fields that it stands for.
BASE = ("base_color", "base_color_texture", "base_color_uv", "alpha_mode", "alpha_cutoff")
METALLIC = ("metallic", "roughness", "metallic_roughness_texture", "metallic_roughness_uv")
EMISSION = ("emissive", "emissive_strength", "emissive_texture", "emissive_uv")
NORMAL = ("normal_scale", "normal_texture", "normal_uv")
# Inputs that the level has no field for, and that do nothing at zero.
UNSHARED_INPUTS = ("Transmission Weight", "Subsurface Weight", "Coat Weight", "Sheen Weight")
WHITE = (1, 1, 1, 1)


def _uses_nodes(material: Material) -> bool:
    return material.node_tree is not None and (bpy.app.version >= (5,) or material.use_nodes)


def _surface(material: Block, enters_groups: bool = True) -> Block | None:
    """The shader that is the whole surface, as a Principled BSDF."""
    output = material.node_tree.get_output_node("ALL") or material.node_tree.get_output_node("EEVEE")
    if output and enters_groups and node_groups.has_any(material.node_tree):
        output = node_groups.InGroups(output)
    source = output and upstream(output.inputs[0])
    if source is None:
        return None
    return source.node if source.node.type == "BSDF_PRINCIPLED" else simple_shaders.as_principled(source.node)


def _color(traced: ShaderInput) -> list[float]:
    value = traced.value(WHITE)
    return [max(part, 0.0) for part in ([value] * 3 if isinstance(value, float) else value[:3])]


def _number(traced: ShaderInput) -> float:
    value = traced.value(1.0)
    return value if isinstance(value, float) else float(value[1])


def _cutoff(alpha: Block) -> tuple[Block, float | None]:
    """The input that opacity goes into, and the threshold after it, in the forms that glTF's add-on knows."""
    node = getattr(upstream(alpha), "node", None)
    if node is None or node.type != "MATH":
        return alpha, None
    if node.operation == "ROUND":
        return node.inputs[0], 0.5
    if node.operation == "SUBTRACT" and node.inputs[0].default_value == 1:
        node = getattr(upstream(node.inputs[1]), "node", None)
        is_threshold = node is not None and node.type == "MATH" and node.operation == "LESS_THAN"
    else:
        is_threshold = node.operation == "GREATER_THAN"
    if node is not None and is_threshold and not node.inputs[1].is_linked:
        return node.inputs[0], node.inputs[1].default_value
    return alpha, None


def _trace_base(surface: Block) -> tuple[ShaderInput, ShaderInput]:
    """Colour and alpha."""
    alpha = _cutoff(surface.inputs["Alpha"])[0]
    return shader_inputs.trace(surface.inputs["Base Color"], "Color"), shader_inputs.trace(alpha, "Alpha")


def layer_use(material: Material) -> LayerUse:
    tree: Block = material.node_tree
    nodes = node_groups.all_nodes(tree) if _uses_nodes(material) else ()
    if not any(node.type in shader_inputs.LAYER_NAMES for node in nodes):
        return LayerUse()
    use = LayerUse(tuple((index, name) for name, index in shader_inputs.uv_sets(tree).items()))
    with suppress(ProceduralError):
        if (surface := _surface(material)) is not None:
            color, alpha = _trace_base(surface)
            return use._replace(color=color.layer, alpha=alpha.layer)
    return use


def _image(traced: ShaderInput) -> Block | None:
    return None if traced.image_node is None else traced.image_node.image


def _base_sources(color: ShaderInput, alpha: ShaderInput) -> Sources:
    """What has to be packed, which is nothing if alpha is a constant or the colour image's own."""
    if not alpha.image_node or (alpha.channel == "Alpha" and _image(alpha) == _image(color)):
        return {}
    return {channel: it for channel, it in ((0, color), (3, alpha)) if it.image_node}


def _metallic_sources(metallic: ShaderInput, roughness: ShaderInput) -> Sources:
    """One image scales both. A grey one will do, and so will none where the factor is zero."""
    image = _image(roughness) or _image(metallic)

    def fits(traced: ShaderInput, channel: str) -> bool:
        if traced.image_node:
            return traced.channel in (channel, "Color") and _image(traced) == image
        return image is None or _number(traced) == 0

    if fits(metallic, "Blue") and fits(roughness, "Green"):
        return {}
    return {channel: it for channel, it in ((1, roughness), (2, metallic)) if it.image_node}


def _read_texture(traced: ShaderInput, name: str, reading: Reading, sources: Sources | None = None) -> Fields:
    node = (next(iter(sources.values())) if sources else traced).image_node
    if node is None:
        return {}
    mapping = shader_inputs.read_mapping(node)
    image = node.image
    if sources:
        last = reading.previous.get(f"{name}_texture")
        image = packing.packed(sources, lambda: reading.lookup.used_only_by(last, reading.block))
    texture, seen = reading.lookup.id_of(image, "texture"), reading.lookup.seen(image)
    if sources:
        reading.lookup.look_again(image, deep=False)
        if reading.seen.get(f"{name}_texture") != texture == reading.previous.get(f"{name}_texture"):
            reading.notes.append(
                f"the level has another {name.replace('_', ' ')} texture, which is not shown"
            )
    if seen and images.node_settings(seen) != images.node_settings(images.sampling(node)):
        reading.notes.append(f"how it samples {node.image.name} is not shared; change that in the browser")
    return {f"{name}_texture": texture} | ({f"{name}_uv": mapping} if mapping else {})


def _read_base(surface: Block, reading: Reading) -> Fields:
    (color, alpha), cutoff = _trace_base(surface), _cutoff(surface.inputs["Alpha"])[1]
    if color.channel != "Color":
        raise ProceduralError(color.image_node)
    fields: Fields = {"base_color": [fraction(part) for part in (*_color(color), _number(alpha))]}
    if cutoff is not None:
        fields |= {"alpha_mode": "mask", "alpha_cutoff": max(cutoff, 0.0)}
    else:
        fields["alpha_mode"] = (
            "blend" if alpha.image_node or alpha.attribute or _number(alpha) < 1 else "opaque"
        )
    return fields | _read_texture(color, "base_color", reading, _base_sources(color, alpha))


def _read_metallic(surface: Block, reading: Reading) -> Fields:
    metallic, roughness = (shader_inputs.trace(surface.inputs[name]) for name in ("Metallic", "Roughness"))
    textured = roughness if roughness.image_node else metallic
    fields = {"metallic": fraction(_number(metallic)), "roughness": fraction(_number(roughness))}
    return fields | _read_texture(
        textured, "metallic_roughness", reading, _metallic_sources(metallic, roughness)
    )


def _read_emission(surface: Block, reading: Reading) -> Fields:
    color, strength = (
        shader_inputs.trace(surface.inputs[f"Emission {name}"]) for name in ("Color", "Strength")
    )
    if strength.image_node or color.channel != "Color":
        raise ProceduralError(strength.image_node or color.image_node)
    excess = max(1.0, *_color(color))
    fields = {
        "emissive": [part / excess for part in _color(color)],
        "emissive_strength": max(_number(strength), 0.0) * excess,
    }
    return fields | _read_texture(color, "emissive", reading)


def _normal_map(surface: Block) -> tuple[Block | None, ShaderInput]:
    output = upstream(surface.inputs["Normal"])
    if output is None:
        return None, ShaderInput()
    node = output.node
    if node.type != "NORMAL_MAP" or node.space != "TANGENT" or node.inputs["Strength"].is_linked:
        raise ProceduralError(node)
    return node, shader_inputs.trace(node.inputs["Color"])


def _read_normal(surface: Block, reading: Reading) -> Fields:
    node, traced = _normal_map(surface)
    if node is None or traced.image_node is None:
        return {}
    return {"normal_scale": node.inputs["Strength"].default_value} | _read_texture(traced, "normal", reading)


class _Writer:
    """Each part raises `ProceduralError` before it changes anything, if the artist has wired it their way."""

    def __init__(self, surface: Block, target: Fields, changed: set[str], source: LevelSource) -> None:
        self.surface, self.target, self.changed, self.source = surface, target, changed, source
        self.inputs, self.tree = surface.inputs, surface.id_data

    def texture(self, name: str, old: ShaderInput, row: int, is_data: bool = False) -> Block | None:
        if old.image_node:
            shader_inputs.read_mapping(old.image_node)
        id = reference(self.target, f"{name}_texture")
        image = self.source.block(id)
        if image is None:
            return None
        node = old.image_node or shader_inputs.own_node(
            self.tree, self.surface, name, "ShaderNodeTexImage", (3, row)
        )
        if node.image != image:
            node.image = image
            node.extension, node.interpolation = images.node_settings(self.source.fields(id))
            if is_data and not image.colorspace_settings.is_data:
                image.colorspace_settings.is_data = True
        if f"{name}_uv" in self.changed or not old.image_node:
            shader_inputs.write_mapping(node, cast(UvMapping | None, self.target.get(f"{name}_uv")), name)
        return node

    def scale(self, socket: Block, old: ShaderInput, factor: object, row: int) -> None:
        """For an input whose image is packed with another's, and so must stay."""
        shader_inputs.connect(socket, old, factor, old.image_node, old.channel, row)

    def base(self) -> None:
        alpha, mode = self.inputs["Alpha"], self.target.get("alpha_mode", "opaque")
        (color, old_alpha), cutoff = _trace_base(self.surface), _cutoff(alpha)[1]
        *rgb, opacity = typed(self.target).get("base_color", WHITE)
        if _base_sources(color, old_alpha):
            self.scale(self.inputs["Base Color"], color, (*rgb, 1), 0)
            self.scale(_cutoff(alpha)[0], old_alpha, opacity, 0)
            return
        node = self.texture("base_color", color, 0)
        shader_inputs.connect(self.inputs["Base Color"], color, (*rgb, 1), node, "Color", 0)
        if cutoff is not None:
            self.tree.links.remove(alpha.links[0])
        socket = alpha
        if mode == "mask":
            threshold = shader_inputs.own_node(self.tree, self.surface, "cutoff", "ShaderNodeMath", (1, 2))
            threshold.operation = "GREATER_THAN"
            threshold.inputs[1].default_value = self.target.get("alpha_cutoff", 0.5)
            self.tree.links.new(threshold.outputs[0], alpha)
            socket = threshold.inputs[0]
        attribute = old_alpha.attribute
        if mode == "opaque":
            opacity, node, attribute = 1, None, None
        old = shader_inputs.trace(socket, "Alpha")
        if old.attribute != attribute:
            for link in socket.links:
                self.tree.links.remove(link)
            if attribute is not None:
                self.tree.links.new(attribute, socket)
            old = shader_inputs.trace(socket, "Alpha")
        shader_inputs.connect(socket, old, opacity, node, "Alpha", 0)

    def metallic(self) -> None:
        metallic, roughness = (shader_inputs.trace(self.inputs[name]) for name in ("Metallic", "Roughness"))
        if _metallic_sources(metallic, roughness):
            for name, old in (("Metallic", metallic), ("Roughness", roughness)):
                self.scale(self.inputs[name], old, self.target.get(name.lower(), 1), 1)
            return
        if metallic.image_node and roughness.image_node not in (None, metallic.image_node):
            raise ProceduralError(metallic.image_node)
        textured = roughness if roughness.image_node else metallic
        # An image that could not be shared is still the artist's.
        if textured.image_node and not self.target.get(METALLIC[2]) and METALLIC[2] not in self.changed:
            raise ProceduralError(textured.image_node)
        node = self.texture("metallic_roughness", textured, 1, is_data=True)
        shader_inputs.connect(
            self.inputs["Metallic"], metallic, self.target.get("metallic", 1), node, "Blue", 1
        )
        shader_inputs.connect(
            self.inputs["Roughness"], roughness, self.target.get("roughness", 1), node, "Green", 1
        )

    def emission(self) -> None:
        color, strength = self.inputs["Emission Color"], self.inputs["Emission Strength"]
        old_color, old_strength = shader_inputs.trace(color), shader_inputs.trace(strength)
        if old_strength.image_node:
            raise ProceduralError(old_strength.image_node)
        factor = (*typed(self.target).get("emissive", (0, 0, 0)), 1)
        shader_inputs.connect(color, old_color, factor, self.texture("emissive", old_color, 3), "Color", 3)
        shader_inputs.connect(
            strength, old_strength, self.target.get("emissive_strength", 1), None, "Color", 3
        )

    def normal(self) -> None:
        normal_map, old = _normal_map(self.surface)
        node = self.texture("normal", old, 2, is_data=True)
        if node is not None:
            normal_map = normal_map or shader_inputs.own_node(
                self.tree, self.surface, "normal map", "ShaderNodeNormalMap", (2, 2)
            )
            normal_map.inputs["Strength"].default_value = self.target.get("normal_scale", 1)
            self.tree.links.new(node.outputs["Color"], normal_map.inputs["Color"])
            self.tree.links.new(normal_map.outputs[0], self.inputs["Normal"])
        elif old.image_node:
            self.tree.links.remove(self.inputs["Normal"].links[0])


Part = tuple[str, tuple[str, ...], Callable[[Block, Reading], Fields], Callable[[_Writer], None]]
PARTS: tuple[Part, ...] = (
    ("base colour and alpha", BASE, _read_base, _Writer.base),
    ("metallic and roughness", METALLIC, _read_metallic, _Writer.metallic),
    ("emission", EMISSION, _read_emission, _Writer.emission),
    ("normal", NORMAL, _read_normal, _Writer.normal),
)


def _viewport_values(material: Material) -> Fields:
    color = [fraction(part) for part in material.diffuse_color]
    return {"base_color": color, "metallic": material.metallic, "roughness": material.roughness}


def _show_vertex_colors(material: Material, is_opaque: bool) -> None:
    is_plain = _uses_nodes(material) and not material.library and not is_animated(material.node_tree)
    surface = _surface(material, enters_groups=False) if is_plain else None
    if isinstance(surface, bpy.types.Node):
        vertex_colors.multiply(surface.inputs["Base Color"], "Color")
        vertex_colors.multiply(_cutoff(surface.inputs["Alpha"])[0], "Alpha", is_wanted=not is_opaque)


class Materials(Adapter):
    kind = "material"
    store = "materials"

    def create(self, name: str, target: Fields, source: LevelSource) -> Material:
        material = bpy.data.materials.new(name)
        if not _uses_nodes(material):
            material.use_nodes = True
        return material

    def read(self, block: Material, reading: Reading) -> None:
        if block.get(vertex_colors.SHOWS_COLORS):
            _show_vertex_colors(block, reading.seen.get("alpha_mode", "opaque") == "opaque")
        if reading.lookup.layers.update_material(block):
            reading.lookup.look_again_at("mesh", deep=True)
        reading.fields["double_sided"] = not block.use_backface_culling
        if reading.seen.get("shader"):
            reading.notes.append("its own shader is not shown here")
        if not _uses_nodes(block):
            reading.fields |= _viewport_values(block)
            return
        surface = _surface(block)
        if surface is None:
            reading.notes.append("its node tree is not shared: the surface is not a Principled BSDF")
        elif is_animated(block.node_tree):
            reading.notes.append("its node tree is animated, and so is not shared")
            surface = None if reading.previous else surface
        if isinstance(surface, node_groups.InGroups):
            reading.notes.append("colleagues' changes to what its node groups give are not shown")
        elif surface is not None and not isinstance(surface, bpy.types.Node):
            reading.notes.append("colleagues' changes are not shown: the surface is not a Principled BSDF")
        for title, fields, read, _ in PARTS:
            try:
                if surface is not None:
                    reading.fields |= read(surface, reading)
                    continue
            except ProceduralError as error:
                reading.notes.append(f"its {title} cannot be shared, because of {error}")
            if not reading.previous:
                reading.fields |= {name: it for name, it in _viewport_values(block).items() if name in fields}
            reading.keep(*fields)
        for name in UNSHARED_INPUTS:
            if surface and (surface.inputs[name].is_linked or surface.inputs[name].default_value):
                reading.notes.append(f"its {name.removesuffix(' Weight').lower()} is not shared")

    def write(self, block: Material, target: Fields, changed: set[str], source: LevelSource) -> None:
        block.use_backface_culling = not target.get("double_sided", False)
        block.diffuse_color = typed(target).get("base_color", WHITE)
        block.metallic, block.roughness = typed(target).get("metallic", 1), typed(target).get("roughness", 1)
        if "alpha_mode" in changed:
            block.surface_render_method = "BLENDED" if target.get("alpha_mode") == "blend" else "DITHERED"
        surface = _surface(block, enters_groups=False) if _uses_nodes(block) else None
        if isinstance(surface, bpy.types.Node):
            writer = _Writer(surface, target, changed, source)
            for _, fields, _, write in PARTS:
                if "kind" in changed or not changed.isdisjoint(fields):
                    # Reading names these in the panel.
                    with suppress(ProceduralError):
                        write(writer)
