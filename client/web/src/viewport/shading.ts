// three.js's materials, changed in two ways. Colour, metalness, roughness and emission come with each
// instance, so that many materials share one draw. The sky and the tone curve are the worker's.

import {
  BufferAttribute,
  BufferGeometry,
  Color,
  type Material,
  Mesh,
  ShaderChunk,
  ShaderMaterial,
} from 'three'

export const environment = {
  skyColor: { value: new Color() },
  groundColor: { value: new Color() },
  ambientIntensity: { value: 1 },
}

const ENVIRONMENT = 'uniform vec3 skyColor, groundColor; uniform float ambientIntensity;'
const VARYINGS = 'flat varying vec4 vTint; flat varying vec2 vSurface; flat varying vec3 vGlow;'
const AMBIENT = /* glsl */ `
  vec3 up = viewMatrix[1].xyz;
  float mirrored = dot(reflect(-geometryViewDir, geometryNormal), up);
  float horizon = saturate(0.5 + 0.5 * mirrored / (0.08 + 0.92 * material.roughness));
  irradiance += PI * ambientIntensity * mix(groundColor, skyColor, 0.5 + 0.5 * dot(geometryNormal, up));
  radiance += ambientIntensity * mix(groundColor, skyColor, horizon);`

ShaderChunk.tonemapping_pars_fragment = ShaderChunk.tonemapping_pars_fragment.replace(
  /vec3 CustomToneMapping\(.*/,
  /* glsl */ `vec3 CustomToneMapping(vec3 color) {
    color = min(color * toneMappingExposure, vec3(6e4));
    float peak = max(max(color.r, max(color.g, color.b)), 0.76);
    float compressed = 1.0 - 0.0576 / (peak - 0.52);
    return mix(color * (compressed / peak), vec3(compressed), 1.0 - 1.0 / (0.15 * (peak - compressed) + 1.0));
  }`,
)

/** Makes a material read its transform and its values from a batch's instances. */
export function instanced<Kind extends Material>(material: Kind): Kind {
  material.defines = { ...material.defines, USE_INSTANCING: '' }
  material.onBeforeCompile = (shader) => {
    Object.assign(shader.uniforms, environment)
    shader.vertexShader = shader.vertexShader.replace(
      'void main() {',
      `attribute vec4 tint; attribute vec2 surface; attribute vec3 glow; ${VARYINGS}
      void main() { vTint = tint; vSurface = surface; vGlow = glow; gl_PointSize = 2.0;`,
    )
    shader.fragmentShader = shader.fragmentShader
      .replace('void main() {', `${ENVIRONMENT} ${VARYINGS} $&`)
      .replace('vec4( diffuse, opacity )', 'vTint')
      .replace('totalEmissiveRadiance = emissive;', 'totalEmissiveRadiance = vGlow;')
      .replace('#include <metalnessmap_fragment>', '$&\nmetalnessFactor *= vSurface.x;')
      .replace('#include <roughnessmap_fragment>', '$&\nroughnessFactor *= vSurface.y;')
    if (material.type === 'MeshStandardMaterial') {
      shader.fragmentShader = shader.fragmentShader.replace('#include <lights_fragment_maps>', AMBIENT)
    }
  }
  return material
}

/** One triangle over the whole picture, at the far plane. Its shader gets `place` and `ray`. */
export function cover(fragmentShader: string, parameters: ConstructorParameters<typeof ShaderMaterial>[0]) {
  const corners = new BufferAttribute(new Float32Array([-1, -1, 0, 3, -1, 0, -1, 3, 0]), 3)
  const vertexShader = /* glsl */ `
    varying vec2 place; varying vec3 ray;
    void main() {
      place = position.xy * 0.5 + 0.5;
      ray = vec3(position.xy / vec2(projectionMatrix[0][0], projectionMatrix[1][1]), -1.0) * mat3(viewMatrix);
      gl_Position = vec4(position.xy, 1.0, 1.0);
    }`
  const material = new ShaderMaterial({ vertexShader, fragmentShader, depthWrite: false, ...parameters })
  const mesh = new Mesh(new BufferGeometry().setAttribute('position', corners), material)
  mesh.frustumCulled = false
  return mesh
}

export function backdrop(): Mesh {
  const shader = /* glsl */ `${ENVIRONMENT} varying vec3 ray;
    void main() {
      float height = normalize(ray).y;
      vec3 haze = skyColor * 1.3;
      vec3 zenith = haze * haze * 0.8 / max(max(haze.r, max(haze.g, haze.b)), 1e-6);
      vec3 pole = height > 0.0 ? zenith : 0.3 * zenith + 0.1 * groundColor;
      gl_FragColor = vec4(mix(haze, pole, abs(height) * (2.0 - abs(height))), 1.0);
      #include <colorspace_fragment>
    }`
  // Last among the opaque, so that only what shows of it is shaded.
  return Object.assign(cover(shader, { uniforms: environment }), { renderOrder: 1 })
}
