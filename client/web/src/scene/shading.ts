import * as three from 'three'
import surface from './surface.glsl?raw'

export const LIGHTS_MAX = 16

/** What every surface shares. It is set before each pass. */
export const frameUniforms = {
  clipFromWorld: { value: new three.Matrix4() },
  eye: { value: new three.Vector3() },
  sky: { value: new three.Vector3() },
  ground: { value: new three.Vector3() },
  exposure: { value: 1 },
  sunward: { value: new three.Vector3() },
  sunColor: { value: new three.Vector3() },
  shadowMap: { value: null as three.Texture | null },
  shadowFromWorld: { value: new three.Matrix4() },
  shadowTexel: { value: 0 },
  lights: { value: new Float32Array(12 * LIGHTS_MAX) },
  lightCount: { value: 0 },
  // These are set before each draw of a terrain.
  layerTexture: { value: null as three.Texture | null },
  layerPlace: { value: new three.Vector4() },
  terrainNormalMatrix: { value: new three.Matrix3() },
  tiling: { value: 1 },
}

export function useCamera(camera: three.Camera) {
  frameUniforms.clipFromWorld.value.multiplyMatrices(camera.projectionMatrix, camera.matrixWorldInverse)
  frameUniforms.eye.value.copy(camera.position)
}

const PRECISION = 'precision highp float;\n'
const DISPLAY = /* glsl */ `${PRECISION}
  uniform vec3 sky, ground;
  uniform float exposure;
  // The shoulder of the Khronos PBR Neutral curve.
  vec3 toned(vec3 color) {
    color = min(color * exposure, vec3(6e4));
    float peak = max(max(color.r, max(color.g, color.b)), 0.76), compressed = 1.0 - 0.0576 / (peak - 0.52);
    return mix(color * (compressed / peak), vec3(compressed), 1.0 - 1.0 / (0.15 * (peak - compressed) + 1.0));
  }
  // sRGB to within a fraction of a step, with square roots, which are far cheaper than a power in software.
  vec3 encoded(vec3 color) {
    vec3 half2 = sqrt(max(color, 0.0)), half4 = sqrt(half2), half8 = sqrt(half4);
    vec3 curve = 0.662002687 * half2 + 0.684122060 * half4 - 0.323583601 * half8 - 0.0225411470 * color;
    return mix(curve, 12.92 * color, lessThan(color, vec3(0.0031308)));
  }
`

/** A variant of `surface.glsl`. A macro is defined if its value is text or true. */
export function surfaceMaterial(
  macros: Record<string, string | boolean>,
  values: Record<string, unknown> = {},
  parameters: three.ShaderMaterialParameters = {},
) {
  const own = Object.entries(values).map(([name, value]) => [name, { value }] as const)
  return new three.RawShaderMaterial({
    glslVersion: three.GLSL3,
    vertexShader: `${PRECISION}#define VERTEX\n${surface}`,
    fragmentShader: DISPLAY + surface,
    defines: { ...macros, LIGHTS_MAX },
    uniforms: { ...frameUniforms, ...Object.fromEntries(own) },
    ...parameters,
  })
}

/** One triangle over the whole picture, at the far plane. Its shader gets `place` and `ray`. */
export function fullScreenTriangle(shader: string, parameters: three.ShaderMaterialParameters) {
  const corners = new three.BufferAttribute(new Float32Array([-1, -1, 0, 3, -1, 0, -1, 3, 0]), 3)
  const vertexShader = /* glsl */ `${PRECISION}
    uniform mat4 projectionMatrix, viewMatrix;
    in vec3 position; out vec2 place; out vec3 ray;
    void main() {
      place = position.xy * 0.5 + 0.5;
      ray = vec3(position.xy / vec2(projectionMatrix[0][0], projectionMatrix[1][1]), -1.0) * mat3(viewMatrix);
      gl_Position = vec4(position.xy, 1.0, 1.0);
    }`
  const fragmentShader = `${DISPLAY} in vec2 place; in vec3 ray; out vec4 result; ${shader}`
  const common = { glslVersion: three.GLSL3, vertexShader, fragmentShader, depthWrite: false }
  const material = new three.RawShaderMaterial({ ...common, ...parameters })
  const mesh = new three.Mesh(new three.BufferGeometry().setAttribute('position', corners), material)
  mesh.frustumCulled = false
  return mesh
}

export function backdrop(): three.Mesh {
  const shader = /* glsl */ `
    void main() {
      float height = normalize(ray).y;
      vec3 haze = sky * 1.3;
      vec3 zenith = haze * haze * 0.8 / max(max(haze.r, max(haze.g, haze.b)), 1e-6);
      vec3 pole = height > 0.0 ? zenith : 0.3 * zenith + 0.1 * ground;
      result = vec4(encoded(exposure * mix(haze, pole, abs(height) * (2.0 - abs(height)))), 1.0);
    }`
  // Last among the opaque, so that only what shows of it is shaded.
  return Object.assign(fullScreenTriangle(shader, { uniforms: frameUniforms }), { renderOrder: 1 })
}
