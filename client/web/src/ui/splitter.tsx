import { useLayoutEffect, useRef } from 'preact/hooks'
import { preference } from '../model/storage'
import '../styles/splitter.css'

const KEY_PIXELS = 16

function pane(name: string, label: string, initial: number, min: number, max: number, grows: 1 | -1) {
  return { label, initial, min, max, grows, size: preference(`${name}-size`, initial) }
}

/** In pixels. `grows` says whether a drag to the right, or down, makes the pane larger. */
const PANES = {
  outliner: pane('outliner', 'Width of the outliner', 220, 160, 600, 1),
  side: pane('side', 'Width of the side panel', 310, 300, 700, -1),
  content: pane('content', 'Height of the content browser', 96, 96, 600, -1),
}

/** The edge of a pane, to drag. A double click gives the usual size. The styles read `--NAME-size`. */
export function Splitter({ of }: { of: keyof typeof PANES }) {
  const { label, initial, min, max, grows, size } = PANES[of]
  const isUpright = of !== 'content'
  // A size from a larger window must still leave room for the viewport.
  const most = isUpright ? 'vw' : 'vh'
  const share = isUpright ? 35 : 50
  useLayoutEffect(() => {
    const shown = `clamp(${min}px, ${size.value}px, ${share}${most})`
    document.documentElement.style.setProperty(`--${of}-size`, shown)
  }, [size.value])
  const fitted = (pixels: number) => {
    const room = (share / 100) * (isUpright ? innerWidth : innerHeight)
    return Math.round(Math.max(min, Math.min(pixels, max, room)))
  }
  const start = useRef({ place: 0, size: 0 })
  const drag = (event: PointerEvent) => {
    const handle = event.currentTarget as HTMLElement
    const place = isUpright ? event.clientX : event.clientY
    if (event.type === 'pointerdown') {
      start.current = { place, size: fitted(size.value) }
      handle.setPointerCapture(event.pointerId)
    } else if (handle.hasPointerCapture(event.pointerId)) {
      size.value = fitted(start.current.size + grows * (place - start.current.place))
    }
  }
  const key = ({ key }: KeyboardEvent) => {
    const way = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[key]
    if (way) size.value = fitted(fitted(size.value) + grows * way * KEY_PIXELS)
  }
  return (
    <div
      class={`splitter of-${of}`}
      role="separator"
      tabIndex={0}
      aria-label={label}
      aria-orientation={isUpright ? 'vertical' : 'horizontal'}
      aria-valuemin={min}
      aria-valuemax={max}
      aria-valuenow={size.value}
      onPointerDown={drag}
      onPointerMove={drag}
      onKeyDown={key}
      onDblClick={() => (size.value = initial)}
    />
  )
}
