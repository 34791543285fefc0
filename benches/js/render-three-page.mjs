// The page of render-three.mjs: the same level, camera, sun, sky, shadow map and tone curve as ours.
import * as THREE from 'three'
import { GLTFLoader } from 'three/addons/loaders/GLTFLoader.js'

function addLights(scene, level, { sun, sky, ground }) {
  const { center, radius } = new THREE.Box3().setFromObject(level).getBoundingSphere(new THREE.Sphere())
  const light = new THREE.DirectionalLight(new THREE.Color(...sun.color))
  light.position.set(...sun.direction).setLength(radius).add(center)
  light.target.position.copy(center)
  light.castShadow = true
  light.shadow.mapSize.set(2048, 2048)
  light.shadow.normalBias = radius / 500
  Object.assign(light.shadow.camera, { left: -radius, right: radius, top: radius, bottom: -radius, near: 0, far: 2 * radius })
  scene.add(light, light.target, new THREE.HemisphereLight(new THREE.Color(...sky), new THREE.Color(...ground), Math.PI))
  return { center, radius }
}

// As our renderer does, this leaves out clearcoat and the other extensions of the standard material.
function makeStandard(level) {
  const standard = new Map()
  level.traverse((object) => {
    if (!object.isMesh) return
    object.castShadow = object.receiveShadow = true
    const { material } = object
    if (!material.isMeshPhysicalMaterial) return
    if (!standard.has(material)) standard.set(material, new THREE.MeshStandardMaterial().copy(material))
    object.material = standard.get(material)
  })
}

// What a careful programmer would do: one InstancedMesh for each geometry, across all materials
// that have no texture. That keeps only their colours, which is less work than we do.
function instanceByHand(level) {
  const groups = new Map()
  level.updateMatrixWorld(true)
  level.traverse((object) => {
    if (!object.isMesh) return
    const { geometry, material, matrixWorld } = object
    const look = material.map || material.transparent ? material.id : material.side
    const key = `${geometry.id} ${look} ${matrixWorld.determinant() < 0}`
    if (!groups.has(key)) groups.set(key, [])
    groups.get(key).push(object)
  })
  const root = new THREE.Group()
  for (const objects of groups.values()) {
    const [first] = objects
    if (objects.length === 1 || first.matrixWorld.determinant() < 0) {
      objects.forEach((object) => root.attach(object))
      continue
    }
    const isTinted = objects.some((object) => object.material !== first.material)
    const material = isTinted ? first.material.clone() : first.material
    const mesh = new THREE.InstancedMesh(first.geometry, material, objects.length)
    objects.forEach((object, index) => {
      mesh.setMatrixAt(index, object.matrixWorld)
      if (isTinted) mesh.setColorAt(index, object.material.color)
    })
    if (isTinted) material.color.set(0xffffff)
    mesh.castShadow = mesh.receiveShadow = true
    root.add(mesh)
  }
  return root
}

export async function measure(settings) {
  const { width, height, antialias, frames, viewpoint } = settings
  const renderer = new THREE.WebGLRenderer({ antialias })
  renderer.setSize(width, height)
  renderer.shadowMap.enabled = true
  renderer.toneMapping = THREE.NeutralToneMapping
  const gl = renderer.getContext()

  const level = (await new GLTFLoader().loadAsync('/level.glb')).scene
  makeStandard(level)
  const scene = new THREE.Scene().add(level)
  scene.background = new THREE.Color(...settings.sky)
  const { center, radius } = addLights(scene, level, settings)
  const position = new THREE.Vector3(...viewpoint.position)
  const degrees = THREE.MathUtils.radToDeg(viewpoint.projection.perspective.vertical_field_of_view)
  const camera = new THREE.PerspectiveCamera(degrees, width / height, viewpoint.near, position.distanceTo(center) + radius)
  camera.position.copy(position)
  camera.up.set(...viewpoint.up)
  camera.lookAt(new THREE.Vector3(...viewpoint.forward).add(position))

  const pixels = new Uint8Array(width * height * 4)
  const frame = () => {
    const started = performance.now()
    renderer.render(scene, camera)
    gl.readPixels(0, 0, width, height, gl.RGBA, gl.UNSIGNED_BYTE, pixels)
    return performance.now() - started
  }
  // The first frame compiles and uploads.
  const median = () => Array.from({ length: frames + 1 }, frame).slice(1).sort((a, b) => a - b)[frames >> 1]

  const plain_ms = median()
  const picture = renderer.domElement.toDataURL()
  scene.remove(level).add(instanceByHand(level))
  const instanced_ms = median()
  const name = gl.getParameter(gl.getExtension('WEBGL_debug_renderer_info').UNMASKED_RENDERER_WEBGL)
  return { renderer: name, samples: gl.getParameter(gl.SAMPLES), plain_ms, instanced_ms, picture }
}
