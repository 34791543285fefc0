/** How a texture lies on a mesh. */
export interface Mapping {
  set?: number
  offset?: [number, number]
  rotation?: number
  scale?: [number, number]
}

/** As KHR_texture_transform has it, column by column. */
export function transformOf({
  offset = [0, 0],
  rotation = 0,
  scale: [across, down] = [1, 1],
}: Mapping): number[] {
  const [cosine, sine] = [Math.cos(rotation), Math.sin(rotation)]
  return [cosine * across, -sine * across, 0, sine * down, cosine * down, 0, ...offset, 1]
}
