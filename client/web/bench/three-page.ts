// The page to compare with: three.js's own loader and scene, with the viewport's lights, size and camera.

import * as three from 'three'
import { GLTFLoader } from 'three/addons/loaders/GLTFLoader.js'

declare global {
  interface Window {
    drawFrom?: (position: number[]) => void
  }
}

const query = new URLSearchParams(location.search)
const [width, height, reach] = ['width', 'height', 'reach'].map((name) => Number(query.get(name))) as [
  number,
  number,
  number,
]
const loading = new GLTFLoader().loadAsync('level.glb')
const renderer = new three.WebGLRenderer({ antialias: query.get('antialias') === 'true' })
const camera = new three.PerspectiveCamera(
  three.MathUtils.radToDeg(0.8),
  width / height,
  reach / 200,
  4 * reach,
)
const sun = new three.DirectionalLight(0xffffff, 2.5)
renderer.setSize(width, height)
renderer.toneMapping = three.NeutralToneMapping
renderer.debug.checkShaderErrors = false
renderer.shadowMap.enabled = sun.castShadow = query.get('shadows') === 'true'
sun.position.set(-0.42, 0.78, 0.46).multiplyScalar(reach)
sun.shadow.mapSize.setScalar(2048)
Object.assign(sun.shadow, { autoUpdate: false, needsUpdate: true })
Object.assign(sun.shadow.camera, { left: -reach, right: reach, top: reach, bottom: -reach, far: 2 * reach })
document.body.append(renderer.domElement)

const scene = new three.Scene().add(
  (await loading).scene,
  sun,
  new three.HemisphereLight(0x9eb8e0, 0x5c544d, 2),
)
scene.traverse(
  (object) => (object.castShadow = object.receiveShadow = object === sun ? sun.castShadow : true),
)
// Nothing moves, so three.js is spared its matrices as the viewport is.
scene.updateMatrixWorld()
scene.matrixWorldAutoUpdate = false
window.drawFrom = (position) => {
  camera.position.fromArray(position)
  camera.lookAt(0, 0, 0)
  renderer.render(scene, camera)
}
window.drawFrom(query.get('from')!.split(',').map(Number))
renderer.domElement.dataset.state = 'drawn'
