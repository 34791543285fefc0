// Judges exports with tools that share no code with Setdress: Khronos's validator, and glTF Transform
// as a second reader.
//
// Usage: node gltf-compare.mjs ORIGINAL EXPORT [ORIGINAL EXPORT]...
// Prints each new validator error and each difference in content, and fails if there is any.
// An ORIGINAL of `-` only validates.

import { createHash } from 'node:crypto'
import { readFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import process from 'node:process'

import { Logger, NodeIO } from '@gltf-transform/core'
import { ALL_EXTENSIONS } from '@gltf-transform/extensions'
import draco from 'draco3dgltf'
import validator from 'gltf-validator'
import { MeshoptDecoder } from 'meshoptimizer'

await MeshoptDecoder.ready
const io = new NodeIO()
  .setLogger(new Logger(Logger.Verbosity.ERROR))
  .registerExtensions(ALL_EXTENSIONS)
  .registerDependencies({ 'draco3d.decoder': await draco.createDecoderModule(), 'meshopt.decoder': MeshoptDecoder })

async function validate(path) {
  const read = async (file) => new Uint8Array(await readFile(file))
  const report = await validator.validateBytes(await read(path), {
    maxIssues: 0,
    externalResourceFunction: (uri) => read(join(dirname(path), decodeURIComponent(uri))),
  })
  return report.issues.messages.filter((message) => message.severity === 0)
}

const hash = (array) =>
  createHash('sha1').update(new Uint8Array(array.buffer, array.byteOffset, array.byteLength)).digest('hex')

/** An accessor's values, in the order of `indices` if there are any. */
function values(accessor, indices) {
  if (!accessor) return null
  const [array, size] = [accessor.getArray(), accessor.getElementSize()]
  let ordered = array
  if (indices) {
    ordered = new array.constructor(indices.length * size)
    for (let at = 0; at < ordered.length; at++) ordered[at] = array[indices[Math.floor(at / size)] * size + (at % size)]
  }
  return [accessor.getType(), accessor.getComponentType(), accessor.getNormalized(), hash(ordered)].join()
}

function labels(property) {
  const extras = Object.entries(property.getExtras()).filter(([key]) => !key.startsWith('setdress_'))
  return { name: property.getName(), extras: Object.fromEntries(extras) }
}

/** What a file shows, with every index replaced by what it names. */
async function content(path) {
  const source = await io.readAsJSON(path)
  const json = JSON.parse(JSON.stringify(source.json))
  const root = (await io.readJSON(source)).getRoot()

  const paths = new Map()
  const walk = (nodes, above) =>
    nodes.forEach((node, position) => {
      if (!paths.has(node)) paths.set(node, `${above}/${position}`)
      walk(node.listChildren(), paths.get(node))
    })
  root.listScenes().forEach((scene, position) => walk(scene.listChildren(), position))
  walk(root.listNodes().filter((node) => !paths.has(node) && !node.getParentNode()), 'unlisted')

  const texture = (index) => {
    const { source: plain, sampler, extensions = {}, name } = json.textures[index]
    const images = [plain, ...Object.values(extensions).map((extension) => extension.source)]
    const hashes = images.filter((image) => image !== undefined).map((image) => hash(root.listTextures()[image].getImage()))
    return { name, hashes, sampler: { ...json.samplers?.[sampler] } }
  }
  const resolve = (value) => {
    if (Array.isArray(value) || typeof value !== 'object' || value === null) return value
    const entries = Object.entries(value).map(([key, item]) => {
      if (key === 'index') return [key, texture(item)]
      if (key === 'KHR_texture_transform') return [key, { rotation: 0, ...item, texCoord: undefined }]
      return [key, resolve(item)]
    })
    const texCoord = value.extensions?.KHR_texture_transform?.texCoord ?? value.texCoord ?? 0
    return { ...Object.fromEntries(entries), texCoord }
  }
  const material = (property, index) => ({
    ...resolve({ pbrMetallicRoughness: {}, extensions: {}, ...json.materials[index] }),
    ...labels(property),
    alphaMode: property.getAlphaMode(),
  })
  const attributes = (owner, indices) =>
    Object.fromEntries(owner.listSemantics().map((name) => [name, values(owner.getAttribute(name), indices)]))
  const primitive = (property) => {
    const indices = property.getIndices()?.getArray()
    return {
      extras: property.getExtras(),
      mode: property.getMode(),
      material: root.listMaterials().indexOf(property.getMaterial()),
      attributes: attributes(property, indices),
      targets: property.listTargets().map((target) => attributes(target, indices)),
    }
  }
  const light = (property) =>
    property && [labels(property), property.getType(), property.getColor(), property.getIntensity(),
      property.getRange(), property.getInnerConeAngle(), property.getOuterConeAngle()]
  const instances = (batch) => batch?.listSemantics().sort().map((name) => [...batch.getAttribute(name).getArray()])
  const node = (property, index) => [
    paths.get(property),
    {
      ...labels(property),
      matrix: json.nodes[index].matrix ?? property.getMatrix(),
      weights: property.getWeights(),
      uses: ['mesh', 'skin', 'camera'].map((key) => json.nodes[index][key]),
      light: light(property.getExtension('KHR_lights_punctual')),
      instances: instances(property.getExtension('EXT_mesh_gpu_instancing')),
    },
  ]
  const channel = (property) => {
    const sampler = property.getSampler()
    return [paths.get(property.getTargetNode()), property.getTargetPath(), sampler.getInterpolation(),
      values(sampler.getInput()), values(sampler.getOutput())]
  }
  return {
    asset: [json.asset.copyright, json.asset.extras, json.extras, json.scene ?? 0],
    scenes: root.listScenes().map((scene) => [labels(scene), scene.listChildren().map((child) => paths.get(child))]),
    nodes: Object.fromEntries(root.listNodes().map(node)),
    meshes: root.listMeshes().map((mesh) => [labels(mesh), mesh.getWeights(), mesh.listPrimitives().map(primitive)]),
    materials: root.listMaterials().map(material),
    cameras: root.listCameras().map((camera, index) => ({ ...json.cameras[index], ...labels(camera) })),
    skins: root.listSkins().map((skin) => [labels(skin), values(skin.getInverseBindMatrices()),
      [skin.getSkeleton(), ...skin.listJoints()].map((joint) => paths.get(joint))]),
    animations: root.listAnimations().map((animation) => [labels(animation), animation.listChannels().map(channel)]),
  }
}

/** Extras must be equal. Other numbers may differ as much as 32-bit floats and decomposition make them. */
function* differences(first, second, place, magnitude = 1) {
  if (typeof first === 'object' && typeof second === 'object' && first && second) {
    const largest = place.endsWith('.matrix') ? Math.max(...first.slice(0, 12).map(Math.abs)) : 1
    for (const key of new Set([...Object.keys(first), ...Object.keys(second)])) {
      yield* differences(first[key], second[key], `${place}.${key}`, largest)
    }
  } else if (first !== second) {
    const rounds = typeof first === 'number' && !place.includes('.extras')
    if (!(rounds && Math.abs(first - second) <= 1e-5 * Math.max(magnitude, Math.abs(first)))) {
      yield `${place}: ${JSON.stringify(first)} became ${JSON.stringify(second)}`
    }
  }
}

const originals = new Map([['-', { codes: [] }]])
for (let at = 2; at < process.argv.length; at += 2) {
  const [original, exported] = process.argv.slice(at, at + 2)
  if (!originals.has(original)) {
    const codes = (await validate(original)).map((error) => error.code)
    originals.set(original, { codes, shown: await content(original) })
  }
  const { codes, shown } = originals.get(original)
  const errors = (await validate(exported)).filter((error) => !codes.includes(error.code))
  const problems = errors.map((error) => `${error.pointer}: ${error.code}: ${error.message}`)
  if (shown) problems.push(...differences(shown, await content(exported), ''))
  for (const problem of problems.slice(0, 5)) process.stdout.write(`${original} as ${exported}: ${problem}\n`)
  if (problems.length > 0) process.exitCode = 1
}
