// Every surface in the viewport. It lights as the worker's built-in shaders do, and its colour,
// metalness, roughness and emission come with each instance, so that many materials share one draw.

#ifdef VERTEX
#define VARYING out
#else
#define VARYING in
#endif

flat VARYING vec4 vTint;
#ifdef LIT
flat VARYING vec2 vSurface;
flat VARYING vec3 vGlow;
#endif
#if defined(LIT) || defined(GRID)
VARYING vec3 vPosition;
#ifdef NORMALS
VARYING vec3 vNormal;
#endif
#endif
#ifdef MAPS
VARYING vec4 vUv;
#endif
#ifdef COLORS
VARYING vec4 vColor;
#endif
#ifdef GROUND
VARYING vec2 vLayerUv;
#endif

#ifdef VERTEX

#ifdef GROUND
// A terrain's layers are drawn over each other, at the very same depth.
invariant gl_Position;
uniform vec4 layerPlace;
uniform float tiling;
#endif
uniform mat4 clipFromWorld;
in vec3 position, normal, glow;
in vec2 uv, uv1, surface;
in vec4 color, tint, row0, row1, row2;

void main() {
  mat3x4 rows = mat3x4(row0, row1, row2);
  vec3 world = vec4(position, 1.0) * rows;
  gl_Position = clipFromWorld * vec4(world, 1.0);
  vTint = tint;
#ifdef POINTS
  gl_PointSize = 2.0;
#endif
#ifdef LIT
  vSurface = surface;
  vGlow = glow;
#endif
#if defined(LIT) || defined(GRID)
  vPosition = world;
#ifdef NORMALS
  // The inverse transpose, but for its length.
  mat3 cofactors = mat3(cross(row1.xyz, row2.xyz), cross(row2.xyz, row0.xyz), cross(row0.xyz, row1.xyz));
  vNormal = normalize(normal * cofactors) * sign(dot(row0.xyz, cofactors[0]));
#endif
#endif
#ifdef GROUND
  vLayerUv = position.xz * layerPlace.xy + layerPlace.zw;
#ifdef MAPS
  vUv = position.xzxz / tiling;
#endif
#elif defined(MAPS)
  vUv = vec4(uv, uv1);
#endif
#ifdef COLORS
  vColor = color;
#endif
}

#else

out vec4 result;

uniform sampler2D base_color, metallic_roughness, normal, occlusion, emissive;
// A map's own macro names the half of vUv that its transform applies to.
uniform mat3 base_color_uv, metallic_roughness_uv, normal_uv, occlusion_uv, emissive_uv;
uniform float cutoff, normalScale, occlusionStrength;
#ifdef GROUND
// The normal's X and Z in the terrain's space, and how much the layer hides those below it.
uniform sampler2D layerTexture;
uniform mat3 terrainNormalMatrix;
vec3 layerTexel;
#endif
#define AT(transform, set) (transform * vec3(vUv.set, 1.0)).xy

#if defined(LIT) || defined(GRID)
vec3 faceNormal() {
#ifdef GROUND
  vec2 lean = layerTexel.xy * (255.0 / 127.0) - 1.0;
  return normalize(terrainNormalMatrix * vec3(lean.x, sqrt(max(1.0 - dot(lean, lean), 0.0)), lean.y));
#elif defined(NORMALS)
  return normalize(gl_FrontFacing ? vNormal : -vNormal);
#else
  return normalize(cross(dFdx(vPosition), dFdy(vPosition)));
#endif
}
#endif

#ifdef GRID
// Metres between lines.
uniform float grid;

// Lines are at least a pixel wide and fainter for it, and become an even tint where they crowd.
vec3 gridded(vec3 color) {
  vec3 facing = abs(faceNormal()), cells = vPosition / grid, spread = fwidth(cells);
  bool isFloor = facing.y >= 0.99 * max(facing.x, facing.z), isSide = facing.x > 1.01 * facing.z;
  vec2 at = isFloor ? cells.xz : isSide ? cells.zy : cells.xy;
  vec2 pixel = max(isFloor ? spread.xz : isSide ? spread.zy : spread.xy, 1e-6);
  vec2 width = clamp(pixel, 0.02, 0.5), away = abs(fract(at + 0.5) - 0.5);
  vec2 lines = clamp((0.5 * width - away) / pixel + 0.5, 0.0, 1.0) * min(0.04 / width, 1.0);
  lines = mix(lines, vec2(0.04), clamp(2.0 * pixel - 0.5, 0.0, 1.0));
  return mix(color, color.r + color.g + color.b > 0.15 ? color * 0.4 : color + 0.1, max(lines.x, lines.y));
}
#endif

#ifdef LIT
const float PI = 3.14159265;
uniform vec3 eye, sunward, sunColor;
uniform highp sampler2DShadow shadowMap;
uniform mat4 shadowFromWorld;
// A texel's width in metres.
uniform float shadowTexel;
// For each light: its place and one over its range squared, its colour and its cone's offset, and
// where it shines times its cone's scale.
uniform vec4 lights[3 * LIGHTS_MAX];
uniform int lightCount;

struct Surface {
  vec3 diffuse, specular, normal, toEye;
  float roughness;
};

// Lambert plus GGX with height-correlated Smith visibility, times the cosine.
vec3 reflectance(Surface it, vec3 light) {
  vec3 halfway = normalize(it.toEye + light);
  float facingLight = max(dot(it.normal, light), 0.0), facingEye = max(abs(dot(it.normal, it.toEye)), 1e-4);
  float facingHalfway = clamp(dot(it.normal, halfway), 0.0, 1.0);
  float alpha = max(it.roughness * it.roughness, 0.0036), alpha2 = alpha * alpha;
  float lobe = facingHalfway * facingHalfway * (alpha2 - 1.0) + 1.0;
  float masking = facingLight * sqrt(facingEye * facingEye * (1.0 - alpha2) + alpha2)
    + facingEye * sqrt(facingLight * facingLight * (1.0 - alpha2) + alpha2);
  float grazing = 1.0 - clamp(dot(it.toEye, halfway), 0.0, 1.0);
  float schlick = grazing * grazing * grazing * grazing * grazing;
  vec3 specular = mix(it.specular, vec3(1.0), schlick) * (0.5 * alpha2 / max(lobe * lobe * masking, 1e-15));
  return (it.diffuse * (0.96 - 0.96 * schlick) + specular) * (facingLight / PI);
}

vec3 ambient(Surface it) {
  float facingEye = clamp(dot(it.normal, it.toEye), 0.0, 1.0);
  vec4 fit = it.roughness * vec4(-1.0, -0.0275, -0.572, 0.022) + vec4(1.0, 0.0425, 1.04, -0.04);
  vec2 split = vec2(-1.04, 1.04) * (min(fit.x * fit.x, exp2(-9.28 * facingEye)) * fit.x + fit.y) + fit.zw;
  vec3 specular = it.specular * split.x + split.y;
  float mirrored = 2.0 * facingEye * it.normal.y - it.toEye.y;
  float horizon = clamp(0.5 + 0.5 * mirrored / (0.08 + 0.92 * it.roughness), 0.0, 1.0);
  return it.diffuse * mix(ground, sky, 0.5 + 0.5 * it.normal.y) * (1.0 - specular)
    + specular * mix(ground, sky, horizon);
}

float sunlit(vec3 face) {
#ifdef SHADOWS
  vec3 place = (shadowFromWorld * vec4(vPosition + (face * 1.5 + sunward) * shadowTexel, 1.0)).xyz;
  float lit = textureLod(shadowMap, place * 0.5 + 0.5, 0.0);
  return max(lit, step(1.0, max(abs(place.x), max(abs(place.y), place.z))));
#else
  return 1.0;
#endif
}

vec3 shaded(vec3 color) {
  vec3 toEye = normalize(eye - vPosition), glow = vGlow;
  vec3 face = faceNormal(), facing = face;
  vec2 surface = vSurface;
  float open = 1.0;
#ifdef NORMAL
  vec2 at = AT(normal_uv, NORMAL);
  vec3 across = cross(dFdy(vPosition), face), down = cross(face, dFdx(vPosition));
  vec3 tangent = across * dFdx(at.x) + down * dFdy(at.x), bitangent = across * dFdx(at.y) + down * dFdy(at.y);
  vec3 bump = texture(normal, at).xyz * 2.0 - 1.0;
  float size = normalScale * inversesqrt(max(max(dot(tangent, tangent), dot(bitangent, bitangent)), 1e-30));
  // glTF's v runs downwards.
  facing = normalize((tangent * bump.x - bitangent * bump.y) * size + face * bump.z);
#endif
#ifdef METALLIC_ROUGHNESS
  surface *= texture(metallic_roughness, AT(metallic_roughness_uv, METALLIC_ROUGHNESS)).bg;
#endif
#ifdef OCCLUSION
  open = mix(1.0, texture(occlusion, AT(occlusion_uv, OCCLUSION)).r, occlusionStrength);
#endif
#ifdef EMISSIVE
  glow *= texture(emissive, AT(emissive_uv, EMISSIVE)).rgb;
#endif
  Surface it = Surface(color * (1.0 - surface.x), mix(vec3(0.04), color, surface.x), facing, toEye, surface.y);
  vec3 sum = glow + ambient(it) * open + sunColor * sunlit(face) * reflectance(it, sunward);
#ifdef LIGHTS
  for (int index = 0; index < 3 * lightCount; index += 3) {
    vec3 offset = lights[index].xyz - vPosition;
    float distance2 = max(dot(offset, offset), 1e-4), reach = distance2 * lights[index].w;
    vec3 towards = offset * inversesqrt(distance2);
    float cone = clamp(lights[index + 1].w - dot(lights[index + 2].xyz, towards), 0.0, 1.0);
    float arriving = max(1.0 - reach * reach, 0.0) * cone * cone / distance2;
    sum += lights[index + 1].rgb * arriving * reflectance(it, towards);
  }
#endif
  return toned(sum);
}
#endif

void main() {
  vec4 color = vTint;
#ifdef COLORS
  color *= vColor;
#endif
#ifdef BASE_COLOR
  color *= texture(base_color, AT(base_color_uv, BASE_COLOR));
#endif
#ifdef GROUND
  layerTexel = texture(layerTexture, vLayerUv).xyz;
  color.a = layerTexel.z;
#endif
#ifdef MASK
  if (color.a < cutoff) discard;
#endif
#ifdef GRID
  color.rgb = gridded(color.rgb);
#endif
#ifndef BLEND
  color.a = 1.0;
#endif
#ifdef LIT
  color.rgb = shaded(color.rgb);
#endif
  result = vec4(encoded(color.rgb), color.a);
}

#endif
