// The controls for numbers, and for what is made of numbers.

import { useRef, useState } from 'preact/hooks'
import { Color } from 'three'
import type { Declaration } from '../../api/types'
import { DEGREES, degreesOf, isSameRotation, rotationOf } from '../../model/angles'
import { formatNumber, parseNumber } from '../../model/numbers'
import { type Binding, inner, useDrag } from './binding'
import { Typed } from './inputs'

const AXES = ['X', 'Y', 'Z', 'W']
const SYMBOLS: Record<string, string> = { radians: '°', metres: 'm' }
/** A longer unit would crowd out the number. */
const UNIT_LETTERS = 4
/** The schema gives the bounds of a 64-bit integer where there are none. */
const UNBOUNDED = 1e18

/** Throws unless `number` suits the field. It and the message are in the unit that is shown. */
function check(label: string, number: number, { type, min, max }: Declaration, scale: number, unit = '') {
  const [low, high] = [(min ?? -Infinity) * scale, (max ?? Infinity) * scale]
  const [from, to] = [low, high].map(
    (bound) => formatNumber(bound) + (unit === '°' ? unit : ` ${unit}`).trimEnd(),
  )
  if (type === 'integer' && !Number.isInteger(number)) throw new Error(`${label} must be a whole number.`)
  if (number >= low && number <= high) return
  if (high > UNBOUNDED) throw new Error(`${label} must be at least ${from}.`)
  if (low < -UNBOUNDED) throw new Error(`${label} must be at most ${to}.`)
  throw new Error(`${label} must be from ${from} to ${to}.`)
}

interface NumberProps {
  binding: Binding<number>
  field: Declaration
  /** Names an axis, which cannot be left empty. Dragging it sideways changes the number. */
  axis?: string
  /** What one pixel of dragging adds. */
  step?: number
}

export function NumberInput({ binding, field, axis, step }: NumberProps) {
  const { min = -Infinity, max = Infinity, type, unit = '' } = field
  const scale = unit === 'radians' ? DEGREES : 1
  const symbol = SYMBOLS[unit] ?? (unit.length <= UNIT_LETTERS ? unit : '')
  const perPixel = step ?? (type === 'integer' ? 0.1 : unit === 'radians' ? 0.5 : 0.01)

  const drag = useDrag(binding)
  const travel = useRef({ last: 0, pixels: 0 })
  const moved = (old = 0) => {
    const shown = Number((old * scale + travel.current.pixels * perPixel).toFixed(6))
    return Math.max(min, Math.min(type === 'integer' ? Math.round(shown) : shown / scale, max))
  }
  const press = (event: PointerEvent) => {
    if (binding.isReadOnly || event.button !== 0) return
    travel.current = { last: Math.round(event.clientX), pixels: 0 }
    ;(event.currentTarget as HTMLElement).setPointerCapture(event.pointerId)
    drag.begin()
  }
  const move = (event: PointerEvent) => {
    if (!drag.isOn()) return
    const [{ last, pixels }, place] = [travel.current, Math.round(event.clientX)]
    travel.current = { last: place, pixels: pixels + (place - last) * (event.shiftKey ? 10 : 1) }
    binding.change(moved, true)
  }
  const release = () => (travel.current.pixels === 0 ? drag.giveUp() : drag.end() && binding.change(moved))

  const parse = (text: string) => {
    if (text.trim() === '' && axis) throw new Error(`${binding.label} needs a number.`)
    if (text.trim() === '') return null
    const number = parseNumber(text)
    check(binding.label, number, field, scale, symbol)
    return number / scale
  }
  return (
    <span class="number">
      <span
        class={`grip ${axis?.toLowerCase() ?? ''}`}
        onPointerDown={press}
        onPointerMove={move}
        onPointerUp={release}
        onLostPointerCapture={drag.giveUp}
      >
        {axis ?? '↔'}
      </span>
      <Typed
        binding={binding}
        format={(number) => formatNumber(number * scale)}
        parse={parse}
        placeholder={field.placeholder}
      />
      {symbol && !axis && <span class="unit">{symbol}</span>}
    </span>
  )
}

export function Slider({ binding, field }: { binding: Binding<number>; field: Declaration }) {
  const isEven = field.hint === 'slider'
  const placeOf = isEven ? Number : Math.log
  const valueAt = (place: number) => (isEven ? place : Number(Math.exp(place).toPrecision(2)))
  const [min, max] = [placeOf(field.min ?? 0), placeOf(field.max ?? 1)]

  // The browser's `change` cannot end a drag: there is none if the thumb comes back to where it was.
  const drag = useDrag(binding)
  const pressedAt = useRef<number | undefined>(undefined)
  const press = ({ currentTarget }: Event) => {
    pressedAt.current = (currentTarget as HTMLInputElement).valueAsNumber
    drag.begin()
  }
  const slide = ({ currentTarget }: Event) => {
    const input = currentTarget as HTMLInputElement
    const value = valueAt(input.valueAsNumber)
    if (pressedAt.current === undefined || drag.isOn()) binding.change(() => value, drag.isOn())
    else input.valueAsNumber = pressedAt.current
  }
  const release = ({ currentTarget, type }: Event) => {
    const place = (currentTarget as HTMLInputElement).valueAsNumber
    if (type === 'pointercancel' || place === pressedAt.current) drag.giveUp()
    else if (drag.end()) binding.change(() => valueAt(place))
    pressedAt.current = undefined
  }
  return (
    <>
      {!binding.isReadOnly && (
        <input
          type="range"
          aria-label={`${binding.label} slider`}
          {...{ min, max }}
          step={(max - min) / 100}
          value={placeOf(binding.values[0] ?? field.min ?? 0)}
          onPointerDown={(event) => event.button === 0 && press(event)}
          // It is also the shortcut for a drop to the surface.
          onKeyDown={(event) => event.key === 'End' && event.stopPropagation()}
          onInput={slide}
          onPointerUp={release}
          onPointerCancel={release}
        />
      )}
      <NumberInput binding={binding} field={field} />
    </>
  )
}

interface VectorProps {
  binding: Binding<number[]>
  field: Declaration
  step?: number
}

export function VectorInput({ binding, field, step }: VectorProps) {
  const { size = 3 } = field
  const unset = (field.default as number[] | undefined) ?? Array<number>(size).fill(0)
  return (
    <span class="vector">
      {unset.map((_, index) => {
        const axis = size > AXES.length ? String(index + 1) : AXES[index]!
        const withAxis = (vector = unset, number: number) => vector.with(index, number)
        const part = inner(binding, axis, (vector = unset) => vector[index] ?? 0, withAxis)
        return <NumberInput key={index} binding={part} {...{ field, axis, step }} />
      })}
    </span>
  )
}

/**
 * Many sets of angles give one rotation, and the level keeps only the rotation. So these are the angles that were
 * last given to each field, which show for as long as it has the rotation that they make.
 */
const givenAngles = new Map<string, { kept: number[][]; previewed?: number[] }>()

export function RotationInput({ binding }: { binding: Binding<number[]> }) {
  // 360 in the place of 0 changes nothing in the level, but must show.
  const [, redraw] = useState({})
  const keyOf = (owner: string) => `${owner} ${binding.label}`
  const anglesOf = (rotation = [0, 0, 0, 1], given: (number[] | undefined)[]) =>
    given.find((angles) => angles && isSameRotation(rotationOf(angles), rotation)) ?? degreesOf(rotation)
  const values = binding.values.map((rotation, index) => {
    const { kept = [], previewed } = givenAngles.get(keyOf(binding.owners[index]!)) ?? {}
    return anglesOf(rotation, [previewed, ...kept])
  })
  const change: Binding<number[]>['change'] = (make, isPreview) => {
    const turned = (old: number[] | undefined, owner: string) => {
      const { kept = [] } = givenAngles.get(keyOf(owner)) ?? {}
      const before = anglesOf(old, kept)
      const angles = make(before, owner)!
      // The angles from before are for an undo.
      givenAngles.set(keyOf(owner), isPreview ? { kept, previewed: angles } : { kept: [angles, before] })
      const rotation = rotationOf(angles)
      return old && isSameRotation(old, rotation) ? old : rotation
    }
    binding.change(turned, isPreview)
    redraw({})
  }
  return <VectorInput binding={{ ...binding, values, change }} field={{ type: 'vector' }} step={0.5} />
}

/** The level holds linear colours, and people pick in sRGB. */
export function ColorInput({ binding, size }: { binding: Binding<number[]>; size: number }) {
  const white = [1, 1, 1, 1].slice(0, size)
  const toHex = (color = white) => `#${new Color().fromArray(color).getHexString()}`
  const fromHex = (old = white, hex: string) =>
    hex === toHex(old) ? old : [...new Color(hex).toArray().map((part) => Math.min(part, 1)), ...old.slice(3)]
  const hex = inner(binding, '', toHex, fromHex)
  const pick = ({ currentTarget, type }: Event) => {
    const { value } = currentTarget as HTMLInputElement
    hex.change(() => value, type === 'input')
  }
  const parse = (text: string) => {
    const digits = /^#?([\da-f]{3}|[\da-f]{6})$/i.exec(text.trim())?.[1]
    if (!digits) throw new Error(`“${text}” is not a colour. Write it as #ff8800.`)
    return `#${digits.toLowerCase()}`
  }
  const withAlpha = (color = white, alpha: number) => color.with(3, alpha)
  const alpha = inner(binding, 'alpha', (color = white) => color[3] ?? 1, withAlpha)
  return (
    <>
      <input
        type="color"
        aria-label={`${binding.label} picker`}
        value={hex.values[0]}
        disabled={binding.isReadOnly}
        onInput={pick}
        onChange={pick}
      />
      <span class="hex">
        <Typed binding={hex} format={String} parse={parse} />
      </span>
      {size === 4 && <NumberInput binding={alpha} axis="A" field={{ type: 'number', min: 0, max: 1 }} />}
    </>
  )
}
