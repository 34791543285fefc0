"""Builds scenes in Blender, and exports each as glTF and as FBX in several ways.

Usage: python fbx_scenes.py FOLDER

It writes SCENE.glb, SCENE.WAY.fbx and SCENE.obj.
"""

import sys
from pathlib import Path
from typing import Any

import bpy

FOLDER = Path(sys.argv[1])
WAYS: dict[str, dict[str, Any]] = {
    "default": {},
    "embedded": {"path_mode": "COPY", "embed_textures": True, "apply_scale_options": "FBX_SCALE_ALL"},
    "z_up": {"path_mode": "ABSOLUTE", "axis_up": "Z", "axis_forward": "X"},
}


def cube(name: str, **placement: Any) -> Any:
    bpy.ops.mesh.primitive_cube_add(size=1)
    made = bpy.context.object
    made.name = made.data.name = name
    for key, value in placement.items():
        setattr(made, key, value)
    return made


def material(name: str, **inputs: Any) -> Any:
    made = bpy.data.materials.new(name)
    made.use_nodes = True
    for key, value in inputs.items():
        made.node_tree.nodes["Principled BSDF"].inputs[key.replace("_", " ")].default_value = value
    return made


def texture(owner: Any, name: str, texels: list[float], **sockets: str) -> Any:
    image = bpy.data.images.new(name, 2, 1, alpha=True)
    image.pixels = texels
    image.filepath_raw, image.file_format = str(FOLDER / "textures" / f"{name}.png"), "PNG"
    image.save()
    tree = owner.node_tree
    node = tree.nodes.new("ShaderNodeTexImage")
    node.image = bpy.data.images.load(image.filepath_raw)
    for output, socket in sockets.items():
        tree.links.new(node.outputs[output], tree.nodes["Principled BSDF"].inputs[socket])
    return node


def tree() -> None:
    parent = cube("Parent", location=(1, 2, 3), rotation_euler=(0.3, 0.5, 0.9), scale=(1, 2, 0.5))
    cube("Child", parent=parent, location=(2, 0, 1), rotation_euler=(0.7, 0, 0.2))
    cube("Mirrored", location=(-3, 0, 0), scale=(-1, 1, 2), rotation_euler=(0, 0.4, 0))
    parent["health"], parent["team"], parent["speed"] = 3, "red", 1.5
    parent.data.materials.append(material("Red", Base_Color=(1, 0, 0, 1)))
    for name, x in [("Twin", 5), ("Blue twin", 7)]:
        twin = bpy.data.objects.new(name, parent.data)
        twin.location.x = x
        bpy.context.collection.objects.link(twin)
    twin.material_slots[0].link = "OBJECT"
    twin.material_slots[0].material = material("Blue", Base_Color=(0, 0, 1, 1))
    bpy.ops.mesh.primitive_cylinder_add(vertices=9, location=(0, -4, 0))
    mesh = bpy.context.object.data
    mesh.shade_smooth()
    for name in ["Red", "Blue"]:
        mesh.materials.append(bpy.data.materials[name])
    mesh.polygons[2].material_index = 1
    for index, corner in enumerate(mesh.uv_layers.new(name="Lightmap").data):
        corner.uv = (index / 64, 0.25)
    colors = cube("Painted", location=(0, 4, 0)).data.color_attributes.new("Color", "FLOAT_COLOR", "POINT")
    for index, vertex in enumerate(colors.data):
        vertex.color = (index / 8, 0.2, 0.5, 1)
    bpy.data.meshes["Painted"].color_attributes.active_color = colors
    bpy.data.meshes["Painted"].materials.append(material("Plain"))


def surfaces() -> None:
    names = ["Tiles", "Leaves", "Worn", "Bumpy"]
    tiles, leaves, worn, bumpy = (material(name, Base_Color=(0.1, 0.2, 0.3, 1)) for name in names)
    material("Brass", Base_Color=(0.9, 0.6, 0.2, 1), Metallic=1, Roughness=0.25)
    material("Glass", Base_Color=(0.2, 0.6, 0.9, 1), Alpha=0.4)
    material("Neon", Emission_Color=(1, 0.5, 0, 1), Emission_Strength=4)
    image = texture(tiles, "tiles", [1, 0, 0, 1, 0, 1, 0, 1], Color="Base Color")
    mapping, uvs = (tiles.node_tree.nodes.new(it) for it in ["ShaderNodeMapping", "ShaderNodeTexCoord"])
    for index, value in enumerate([(0.25, 0.5, 0), (0, 0, 0.5), (2, 4, 1)], 1):
        mapping.inputs[index].default_value = value
    tiles.node_tree.links.new(uvs.outputs["UV"], mapping.inputs[0])
    tiles.node_tree.links.new(mapping.outputs[0], image.inputs[0])
    texture(leaves, "leaves", [0, 1, 0, 0.6, 0, 0.6, 0, 1], Color="Base Color", Alpha="Alpha")
    texture(worn, "rough", [0.2, 0.2, 0.2, 1, 0.8, 0.8, 0.8, 1], Color="Roughness")
    texture(worn, "metal", [1, 1, 1, 1, 0, 0, 0, 1], Color="Metallic")
    image = texture(bumpy, "normal", [0.4, 0.6, 1, 1, 0.6, 0.4, 1, 1])
    normals = bumpy.node_tree.nodes.new("ShaderNodeNormalMap")
    normals.inputs["Strength"].default_value = 0.5
    bumpy.node_tree.links.new(image.outputs["Color"], normals.inputs["Color"])
    bumpy.node_tree.links.new(normals.outputs[0], bumpy.node_tree.nodes["Principled BSDF"].inputs["Normal"])
    for index, each in enumerate(bpy.data.materials):
        cube(each.name, location=(index * 1.5, 0, 0)).data.materials.append(each)


def stage() -> None:
    cube("Floor")
    for index, kind in enumerate(["POINT", "SUN", "SPOT"]):
        bpy.ops.object.light_add(type=kind, location=(index, 2, 3), rotation=(0.4, 0.2, index))
        light = bpy.context.object.data
        light.energy, light.color = 5, (1, 0.5, 0.25)
    light.spot_size, light.spot_blend = 1, 0.25
    for name, kind in [("Lens", "PERSP"), ("Plan", "ORTHO")]:
        bpy.ops.object.camera_add(location=(4, -5, 2), rotation=(1.1, 0, 0.6))
        camera = bpy.context.object
        camera.name = camera.data.name = name
        camera.data.type, camera.data.clip_start, camera.data.clip_end = kind, 0.5, 300


def rig() -> None:
    bpy.ops.object.armature_add(location=(1, 0, 0))
    armature = bpy.context.object
    bpy.ops.object.mode_set(mode="EDIT")
    tip = armature.data.edit_bones.new("Tip")
    tip.head, tip.tail, tip.parent = (0, 0, 1), (0, 0.5, 2), armature.data.edit_bones["Bone"]
    bpy.ops.object.mode_set(mode="OBJECT")
    arm = cube("Arm", parent=armature, location=(0, 0, 1))
    arm.modifiers.new("Skin", "ARMATURE").object = armature
    arm.vertex_groups.new(name="Bone").add([0, 1, 2, 3, 4, 6], 1, "REPLACE")
    arm.vertex_groups.new(name="Tip").add([1, 3, 5, 7], 0.5, "REPLACE")
    face, door = cube("Face", location=(4, 0, 0)), cube("Door", location=(-3, 0, 0))
    _, smile, frown = (face.shape_key_add(name=name, from_mix=False) for name in ["Basis", "Smile", "Frown"])
    smile.data[1].co.z += 1
    frown.data[2].co.x -= 1
    frown.value = 0.5
    bone = armature.pose.bones["Tip"]
    bone.rotation_mode = "XYZ"
    bpy.context.scene.frame_start, bpy.context.scene.frame_end = 0, 24
    for frame, share in [(0, 0), (24, 1)]:
        bone.rotation_euler.x, smile.value = share, share
        door.rotation_euler.z, door.location.y, door.scale.z = share * 2, share, 1 + share
        for owner, path in [(bone, "rotation_euler"), (smile, "value")]:
            owner.keyframe_insert(path, frame=frame)
        for path in ["rotation_euler", "location", "scale"]:
            door.keyframe_insert(path, frame=frame)
    bpy.context.scene.frame_set(0)


def main() -> None:
    for build in [tree, surfaces, stage, rig]:
        bpy.ops.wm.read_factory_settings(use_empty=True)
        build()
        path = FOLDER / build.__name__
        everything = {"export_extras": True, "export_lights": True, "export_cameras": True}
        bpy.ops.export_scene.gltf(filepath=f"{path}.glb", export_vertex_color="ACTIVE", **everything)
        bpy.ops.wm.obj_export(filepath=f"{path}.obj", export_pbr_extensions=True, export_colors=True)
        one_take = {"bake_anim_use_all_actions": False, "bake_anim_use_nla_strips": False}
        for way, options in WAYS.items():
            bpy.ops.export_scene.fbx(
                filepath=f"{path}.{way}.fbx",
                use_custom_props=True,
                bake_anim_simplify_factor=0,
                **one_take,
                **options,
            )


if __name__ == "__main__":
    main()
