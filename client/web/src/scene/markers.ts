// What the editor draws for things that a game does not show: lights, cameras, markers and colliders.

import * as three from 'three'
import { addTo, getOrInsert } from '../model/collections'
import type { Slot } from './batches'
import { colliderGeometry } from './colliders'
import { type Shape, shapeOf } from './geometry'
import { type Appearance, flatAppearance } from './materials'
import type { Assets, SceneNode } from './scene-node'
import { surfaceMaterial } from './shading'

/** Faces that meet at less than this many degrees have no line between them. */
const CREASE_DEGREES = 5
const EDGE_DEGREES = 40

const material = surfaceMaterial({})
const linesOf = (solid: three.BufferGeometry, degrees = CREASE_DEGREES) =>
  shapeOf(new three.EdgesGeometry(solid, degrees), 'lines')

/** Of a sphere or a capsule: two outlines at right angles, and the rings where it is widest. */
function ringsOf(solid: three.BufferGeometry): Shape {
  const ends = new three.WireframeGeometry(solid).attributes.position!
  const centre = solid.boundingBox!.getCenter(new three.Vector3())
  const radius = solid.boundingBox!.max.x - centre.x
  const isZero = (metres: number) => Math.abs(metres) < 1e-4 * radius
  const rings = []
  for (let index = 0; index < ends.count; index += 2) {
    const edge = [index, index + 1].map((end) => new three.Vector3().fromBufferAttribute(ends, end))
    const [from, to] = edge.map((end) => end.clone().sub(centre)) as [three.Vector3, three.Vector3]
    const isWidest = isZero(from.y - to.y) && isZero(Math.hypot(from.x, from.z) - radius)
    if (isWidest || [from, to].every(({ x }) => isZero(x)) || [from, to].every(({ z }) => isZero(z)))
      rings.push(...edge)
  }
  return shapeOf(new three.BufferGeometry().setFromPoints(rings), 'lines')
}

/** A walker's outline, with an arrow along the ground to where it faces. */
function figure(): Shape {
  const body = new three.EdgesGeometry(new three.CylinderGeometry(0.3, 0.3, 1.8, 8).translate(0, 0.9, 0))
  const tip = [0, 0.02, -1]
  const arrow = [[0, 0.02, 0], tip, tip, [-0.25, 0.02, -0.65], tip, [0.25, 0.02, -0.65]].flat()
  const corners = new three.Float32BufferAttribute([...body.attributes.position!.array, ...arrow], 3)
  return shapeOf(new three.BufferGeometry().setAttribute('position', corners), 'lines')
}

const ICONS = {
  light: { shape: linesOf(new three.OctahedronGeometry(0.12)), color: '#ffe08a' },
  camera: {
    shape: linesOf(new three.ConeGeometry(0.2, 0.35, 4).rotateY(Math.PI / 4).rotateX(Math.PI / 2)),
    color: '#20242c',
  },
  point: { shape: linesOf(new three.OctahedronGeometry(0.25)), color: '#e055ff' },
  spawn: { shape: figure(), color: '#1fb6ff' },
}
const COLLIDER_COLOR = '#18e06a'
const EDGE_COLOR = '#20242c'
const TRIGGER_COLOR = '#ff5fa8'
const icons = new Set(Object.values(ICONS).map(({ shape }) => shape))
const edges = new WeakMap<three.BufferGeometry, Shape>()

export const isMarker = (slot: Slot<SceneNode>) => slot.batch.object.material === material
/** A collider is too large to be picked by all that it holds, so it is picked by its lines. */
export const isCollider = (slot: Slot<SceneNode>) => isMarker(slot) && !icons.has(slot.shape)

/** An icon keeps its size under any scale. */
export function matrixOf({ world }: SceneNode, shape: Shape): three.Matrix4 {
  return icons.has(shape) ? new three.Matrix4().extractRotation(world).copyPosition(world) : world
}

export class Markers {
  showsGameplay = true
  /** With no perspective, one shape cannot be told from the next without its edges. */
  showsEdges = false
  /** The nodes whose collider was made from each object or blob. */
  private readonly dependents = new Map<string, Set<SceneNode>>()

  constructor(private readonly assets: Assets) {}

  of(placed: SceneNode): { shape: Shape; appearance: Appearance }[] {
    const { node } = placed
    const found = []
    if (!node.mesh && (node.light ?? node.camera)) found.push(ICONS[node.light ? 'light' : 'camera'])
    if (this.showsGameplay && node.marker) found.push(ICONS[node.marker])
    for (const { shape } of this.showsEdges && node.shape ? (placed.model?.parts ?? []) : []) {
      found.push({
        shape: getOrInsert(edges, shape.geometry, () => linesOf(shape.geometry, EDGE_DEGREES)),
        color: EDGE_COLOR,
      })
    }
    // A collider of the node's own triangles would only cover it in lines.
    const isAsDrawn = node.collider === 'mesh' && !node.collider_mesh && !node.trigger
    if (this.showsGameplay && node.collider && !isAsDrawn) {
      const solid = colliderGeometry(this.assets, placed.id, (source) =>
        addTo(this.dependents, source, placed),
      )
      const color = node.trigger ? TRIGGER_COLOR : COLLIDER_COLOR
      const outline = ['sphere', 'capsule'].includes(node.collider) ? ringsOf : linesOf
      if (solid) found.push({ shape: getOrInsert(edges, solid, () => outline(solid)), color })
    }
    return found.map(({ shape, color }) => ({ shape, appearance: flatAppearance(material, color) }))
  }

  /** Gives the nodes that must be drawn again now that an object or a blob has changed. */
  invalidate(source: string): Iterable<SceneNode> {
    const users = this.dependents.get(source) ?? []
    this.dependents.delete(source)
    return users
  }
}
