"""Things that artists build, and random scenes of them."""

import random

import bpy

from artist import add_cube, add_material
from setdress.blocks.adapter import Block

MODIFIERS = ("ARRAY", "BEVEL", "MIRROR", "SOLIDIFY", "SUBSURF", "SIMPLE_DEFORM", "TRIANGULATE")


def add_collection(name: str, *objects: Block, parent: Block | None = None) -> Block:
    collection = bpy.data.collections.new(name)
    (parent or bpy.context.scene.collection).children.link(collection)
    for it in objects:
        for old in it.users_collection:
            old.objects.unlink(it)
        collection.objects.link(it)
    return collection


def add_fence(posts: int = 12) -> Block:
    fence = add_cube("Fence")
    array = fence.modifiers.new("Posts", "ARRAY")
    array.count, array.relative_offset_displace = posts, (2, 0, 0)
    return fence


def scatter(block: Block, source: Block | None, count: int, keeps_own: bool = False) -> Block:
    """Instances an object, a collection or a cone along a line. Gives the line's node."""
    tree = bpy.data.node_groups.new("Scatter", "GeometryNodeTree")
    for direction in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=direction, socket_type="NodeSocketGeometry")
    new, link = tree.nodes.new, tree.links.new
    line, place, join = (new(f"GeometryNode{it}") for it in ("MeshLine", "InstanceOnPoints", "JoinGeometry"))
    line.inputs["Count"].default_value, line.inputs["Offset"].default_value = count, (3, 0, 0)
    place.inputs["Rotation"].default_value = 0.3, 0, 0.5
    if source is None:
        cone, origin = new("GeometryNodeMeshCone"), new("GeometryNodeSetMaterial")
        cone.inputs["Vertices"].default_value = 4
        origin.inputs["Material"].default_value = add_material("Cone")[0]
        link(cone.outputs[0], origin.inputs[0])
    else:
        origin = new(f"GeometryNode{source.id_type.title()}Info")
        origin.inputs[0].default_value = source
        if source.id_type == "OBJECT":
            origin.inputs["As Instance"].default_value = True
    link(line.outputs[0], place.inputs["Points"])
    link(next(it for it in origin.outputs if it.type == "GEOMETRY"), place.inputs["Instance"])
    link(place.outputs[0], join.inputs[0])
    if keeps_own:
        link(new("NodeGroupInput").outputs[0], join.inputs[0])
    link(join.outputs[0], new("NodeGroupOutput").inputs[0])
    block.modifiers.new("Scatter", "NODES").node_group = tree
    return line


def feed(socket: Block, node_type: str, output: int | str = 0, **settings: object) -> Block:
    """Leads a new node into an input."""
    node = socket.id_data.nodes.new(f"ShaderNode{node_type}")
    for name, value in settings.items():
        setattr(node, name, value)
    socket.id_data.links.new(node.outputs[output], socket)
    return node


def multiply(socket: Block) -> tuple[Block, Block]:
    node = feed(socket, "Mix", 2, data_type="RGBA", blend_type="MULTIPLY")
    node.inputs[0].default_value = 1
    return node.inputs[6], node.inputs[7]


def feed_group(socket: Block) -> tuple[Block, Block]:
    """Leads a new group into an input. Gives the group's output from inside, and its node."""
    group = bpy.data.node_groups.new("Group", "ShaderNodeTree")
    kind = "NodeSocketShader" if socket.type == "SHADER" else "NodeSocketColor"
    group.interface.new_socket("Result", in_out="OUTPUT", socket_type=kind)
    group.interface.new_socket("Tint", in_out="INPUT", socket_type="NodeSocketColor")
    return group.nodes.new("NodeGroupOutput").inputs[0], feed(socket, "Group", node_tree=group)


def paint(mesh: Block, name: str, color: tuple[float, ...], domain: str = "CORNER") -> None:
    layer = mesh.color_attributes.new(name, "FLOAT_COLOR", domain)
    layer.data.foreach_set("color", color * len(layer.data))


def unwrap(mesh: Block, name: str, uv: tuple[float, float]) -> Block:
    layer = mesh.uv_layers.new(name=name)
    layer.uv.foreach_set("vector", uv * len(layer.uv))
    return layer


class RandomScene:
    """It stays within what the glTF exporter gets right.

    That takes one colour attribute for all slots, and ignores the hiding of an instancer and the sensor
    fit of an orthographic camera. With its option for
    geometry nodes, it doubles curves and vertex instances, and drops what is not an instance.
    """

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.has_nodes = self._chance(0.3)
        self.color_layer = self.random.choice(("", "Tint"))
        self.image = bpy.data.images.new("Image", 2, 2)
        self.palettes = [[self._material(is_tinted) for _ in range(2)] for is_tinted in (False, True)]
        self.meshes: list[Block] = []
        self.parents: list[Block] = []
        makers = [self._mesh, self._mesh, self._modified, self._light, self._camera]
        makers += [self._scattered] * 2 if self.has_nodes else [self._curve, self._instance, self._instancer]
        for make in self.random.choices(makers, k=7):
            self._place(make())

    def _chance(self, share: float = 0.5) -> bool:
        return self.random.random() < share

    def _numbers(self, count: int, low: float = 0, high: float = 1) -> tuple[float, ...]:
        return tuple(self.random.uniform(low, high) for _ in range(count))

    def _texture(self, socket: Block) -> Block:
        node = feed(socket, "TexImage", image=self.image)
        socket = node.inputs[0]
        if is_mapped := self._chance(0.3):
            mapping = feed(socket, "Mapping")
            mapping.inputs["Location"].default_value = self._numbers(3)
            mapping.inputs["Rotation"].default_value[2] = self.random.random()
            mapping.inputs["Scale"].default_value = self._numbers(3, 0.5, 2)
            socket = mapping.inputs[0]
        if is_mapped or self._chance():
            feed(socket, "UVMap", uv_map=self.random.choice(("", "UVMap", "Detail")))
        return node

    def _material(self, is_tinted: bool) -> Block:
        material, surface = add_material("Material")
        inputs, material.use_backface_culling = surface.inputs, self._chance()
        inputs["Metallic"].default_value, inputs["Roughness"].default_value = self._numbers(2)
        color = inputs["Base Color"]
        if is_tinted:
            attribute, color = multiply(color)
            feed(attribute, "VertexColor", layer_name=self.color_layer)
        color.default_value = (*self._numbers(3), 1)
        if self._chance():
            self._texture(feed_group(color)[0] if self._chance(0.3) else color)
        if self._chance(0.3):
            inputs["Alpha"].default_value = 0.5
        if self._chance(0.3):
            inputs["Emission Color"].default_value = (*self._numbers(3), 1)
            inputs["Emission Strength"].default_value = self.random.uniform(0.2, 4)
        if self._chance(0.3):
            feed(inputs["Roughness"], "TexImage", image=self.image)
        if self._chance(0.3):
            self._texture(feed(inputs["Normal"], "NormalMap").inputs["Color"])
        return material

    def _mesh(self) -> Block:
        if self.meshes and self._chance(0.3):
            block = bpy.data.objects.new("Twin", self.random.choice(self.meshes))
            bpy.context.scene.collection.objects.link(block)
            return block
        bpy.ops.mesh.primitive_cylinder_add(vertices=self.random.randint(3, 6))
        block = bpy.context.object
        self.meshes.append(mesh := block.data)
        unwrap(mesh, "Detail", self._numbers(2)).active_render = self._chance(0.3)
        for name in self.random.sample(("Mask", "Tint"), 2):
            paint(mesh, name, (*self._numbers(3), 1), self.random.choice(("POINT", "CORNER")))
        mesh.color_attributes.render_color_index = self.random.randrange(2)
        for material in self.random.sample(self.random.choice(self.palettes), self.random.randint(1, 2)):
            mesh.materials.append(material)
        for face in mesh.polygons:
            face.material_index, face.use_smooth = self.random.randrange(len(mesh.materials)), self._chance()
        return block

    def _modified(self) -> Block:
        block = self._mesh()
        for kind in self.random.sample(MODIFIERS, 2):
            block.modifiers.new(kind, kind).show_viewport = self._chance(0.9)
        return block

    def _scattered(self) -> Block:
        source, block = self._place(self._mesh()), self._mesh()
        scatter(block, self.random.choice((source, None)), self.random.randint(1, 4))
        return block

    def _instancer(self) -> Block:
        block, child = self._mesh(), add_cube("Child")
        child.parent, block.instance_type = block, "VERTS"
        return block

    def _curve(self) -> Block:
        if self._chance():
            bpy.ops.object.text_add()
            bpy.context.object.data.body = "A1"
        else:
            bpy.ops.curve.primitive_bezier_curve_add()
        curve = bpy.context.object.data
        curve.resolution_u, curve.extrude = 2, 0.2
        curve.materials.append(add_material("Plain")[0])
        return bpy.context.object

    def _instance(self) -> Block:
        collection = add_collection("Kit", self._mesh(), self._modified())
        collection.instance_offset = self._numbers(3)
        bpy.context.view_layer.layer_collection.children[collection.name].exclude = self._chance()
        bpy.ops.object.collection_instance_add(collection=collection.name)
        return bpy.context.object

    def _light(self) -> Block:
        bpy.ops.object.light_add(type=self.random.choice(("POINT", "SPOT", "SUN")))
        light = bpy.context.object.data
        light.color, light.energy = self._numbers(3), self.random.uniform(1, 100)
        light.use_custom_distance = light.type != "SUN" and self._chance()
        # Earlier lights lack these, and the exporter of 5.0 fails on them.
        if bpy.app.version[:2] == (4, 5):
            light.use_temperature, light.temperature = self._chance(), self.random.uniform(1500, 10000)
            light.exposure, light.normalize = self.random.uniform(-2, 2), self._chance(0.8)
        return bpy.context.object

    def _camera(self) -> Block:
        bpy.ops.object.camera_add()
        camera = bpy.context.object.data
        camera.lens, camera.type = self.random.uniform(20, 90), self.random.choice(("PERSP", "ORTHO"))
        if camera.type == "PERSP":
            camera.sensor_fit = self.random.choice(("AUTO", "HORIZONTAL", "VERTICAL"))
        return bpy.context.object

    def _place(self, block: Block) -> Block:
        block.location, block.rotation_euler = self._numbers(3, -20, 20), self._numbers(3, -3, 3)
        if block.type not in ("LIGHT", "CAMERA"):
            block.scale = [self.random.choice((-1, 0.5, 1, 1, 2)) for _ in range(3)]
        if self.parents and self._chance(0.3):
            block.parent = self.random.choice(self.parents)
        elif self.parents and self._chance(0.3):
            kind = self.random.choice(("TRACK_TO", "COPY_LOCATION", "COPY_ROTATION"))
            block.constraints.new(kind).target = self.random.choice(self.parents)
            if kind == "COPY_LOCATION":
                block.constraints[-1].use_offset = True
        if block.instance_type != "VERTS" and self._chance(0.15):
            add_collection("Off", block).hide_render = True
        elif block.type == "MESH" and block.instance_type == "NONE":
            self.parents.append(block)
        return block
