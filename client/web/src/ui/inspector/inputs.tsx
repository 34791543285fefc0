// One control for each type in the schema.

import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import { Color, Euler, Quaternion } from 'three'
import { parseExactly, same } from '../../api/json'
import type { Declaration, Id, Values } from '../../api/types'
import type { Editor } from '../../model/editor'
import { showError } from '../../model/messages'
import { formatNumber, parseNumber } from '../../model/numbers'
import { accept, withAsset } from '../dragging'

const DEGREES = 180 / Math.PI
const AXES = ['X', 'Y', 'Z', 'W']
const MIXED = 'Mixed'

/** A value of each selected object, and the way to change them all. */
export interface Binding<Value = unknown> {
  label: string
  values: Value[]
  isReadOnly: boolean
  /** With `isPreview`, the change shows on this page and is not sent. */
  change(make: (old: Value) => Value | null, isPreview?: boolean): void
}

function common<Value>(values: Value[]): Value | undefined {
  return values.every((value) => same(value, values[0])) ? values[0] : undefined
}

function inner<Whole, Part>(
  binding: Binding<Whole>,
  label: string,
  get: (whole: Whole) => Part,
  put: (whole: Whole, part: Part) => Whole,
): Binding<Part> {
  const change: Binding<Part>['change'] = (make, isPreview) =>
    binding.change((old) => put(old, make(get(old)) as Part), isPreview)
  return { ...binding, label: `${binding.label} ${label}`.trim(), values: binding.values.map(get), change }
}

interface TextProps {
  label: string
  text: string
  placeholder?: string
  isReadOnly?: boolean
  focuses?: boolean
  /** It throws to turn the text down. */
  commit: (text: string) => void
  left?: () => void
}

/** What is being typed stays, whatever colleagues do meanwhile. Enter or leaving commits, and Escape does not. */
export function TextInput({ label, text, placeholder, isReadOnly, focuses, commit, left }: TextProps) {
  const draft = useRef<string | undefined>(undefined)
  const [, redraw] = useState({})
  const input = useRef<HTMLInputElement>(null)
  useLayoutEffect(() => void (focuses && input.current?.focus()), [])
  const finish = () => {
    try {
      if (draft.current !== undefined) commit(draft.current)
    } catch (error) {
      showError(error)
    }
    draft.current = undefined
    redraw({})
    left?.()
  }
  const key = ({ key, isComposing }: KeyboardEvent) => {
    if (key === 'Escape') draft.current = undefined
    if (!isComposing && (key === 'Escape' || key === 'Enter')) input.current?.blur()
  }
  return (
    <input
      ref={input}
      aria-label={label}
      value={draft.current ?? text}
      placeholder={placeholder}
      readOnly={isReadOnly}
      spellcheck={false}
      onFocus={(event) => event.currentTarget.select()}
      onInput={(event) => (draft.current = event.currentTarget.value)}
      onKeyDown={key}
      onBlur={finish}
    />
  )
}

interface TypedProps<Value> {
  binding: Binding<Value>
  format: (value: Value) => string
  parse: (text: string) => Value | null
}

function Typed<Value>({ binding, format, parse }: TypedProps<Value>) {
  const texts = binding.values.map((value) => (value === undefined ? '' : format(value)))
  const text = common(texts)
  const commit = (typed: string) => {
    const value = parse(typed)
    binding.change(() => value)
  }
  return (
    <TextInput
      {...binding}
      text={text ?? ''}
      placeholder={text === undefined ? MIXED : 'None'}
      commit={commit}
    />
  )
}

interface NumberProps {
  binding: Binding<number>
  /** Dragging it sideways changes the number. */
  grip?: string
  field?: Declaration
  /** What one pixel of dragging adds. */
  step?: number
}

function NumberInput({ binding, grip, field, step = 0.01 }: NumberProps) {
  const { min = -Infinity, max = Infinity, type } = field ?? {}
  const scale = field?.unit === 'radians' ? DEGREES : 1
  const fitted = (number: number) =>
    Math.max(min, Math.min(type === 'integer' ? Math.round(number) : number, max))
  const start = useRef(0)
  const drag = (event: PointerEvent) => {
    const handle = event.currentTarget as HTMLElement
    if (event.type === 'pointerdown' && !binding.isReadOnly) {
      start.current = event.clientX
      return handle.setPointerCapture(event.pointerId)
    }
    if (!handle.hasPointerCapture(event.pointerId)) return
    const perPixel = type === 'integer' ? 0.1 : step
    const by = Math.round(event.clientX - start.current) * perPixel * (event.shiftKey ? 10 : 1)
    const moved = (old = 0) => (by ? fitted(Number((old + by).toFixed(6))) : old)
    binding.change(moved, event.type !== 'pointerup')
  }
  const parse = (text: string) => (text.trim() === '' && field ? null : fitted(parseNumber(text) / scale))
  const unit = { radians: '°', metres: 'm' }[field?.unit ?? '']
  return (
    <span class="number">
      <span
        class={`grip ${grip?.toLowerCase() ?? ''}`}
        onPointerDown={drag}
        onPointerMove={drag}
        onPointerUp={drag}
      >
        {grip ?? '↔'}
      </span>
      <Typed binding={binding} format={(number) => formatNumber(number * scale)} parse={parse} />
      {unit && <span class="unit">{unit}</span>}
    </span>
  )
}

function Slider({ binding, field }: { binding: Binding<number>; field: Declaration }) {
  const isEven = field.hint === 'slider'
  const placeOf = isEven ? Number : Math.log
  const slide = ({ currentTarget, type }: Event) => {
    const { valueAsNumber } = currentTarget as HTMLInputElement
    const value = isEven ? valueAsNumber : Number(Math.exp(valueAsNumber).toPrecision(2))
    binding.change(() => value, type === 'input')
  }
  const [min, max] = [placeOf(field.min ?? 0), placeOf(field.max ?? 1)]
  const range = { min, max, step: (max - min) / 100 }
  return (
    <>
      {!binding.isReadOnly && (
        <input
          type="range"
          aria-label={`${binding.label} slider`}
          {...range}
          value={placeOf(binding.values[0]!)}
          onInput={slide}
          onChange={slide}
        />
      )}
      <NumberInput binding={binding} field={field} />
    </>
  )
}

function VectorInput({ binding, size, step }: { binding: Binding<number[]>; size: number; step?: number }) {
  const zeros = Array<number>(size).fill(0)
  return zeros.map((_, axis) => {
    const name = AXES[size > AXES.length ? -1 : axis] ?? String(axis)
    const withAxis = (vector: number[], number: number) => (vector ?? zeros).with(axis, number)
    const part = inner(binding, name, (vector) => vector?.[axis] ?? 0, withAxis)
    return <NumberInput key={axis} binding={part} grip={name} step={step} />
  })
}

/** In degrees. Y is turned last, so that a heading has its whole range. */
function RotationInput({ binding }: { binding: Binding<number[]> }) {
  const toDegrees = (rotation = [0, 0, 0, 1]) => {
    const { x, y, z } = new Euler().setFromQuaternion(new Quaternion().fromArray(rotation), 'YXZ')
    return [x, y, z].map((angle) => Number((angle * DEGREES).toFixed(3)))
  }
  const fromDegrees = (old: number[], degrees: number[]) => {
    const [x, y, z] = degrees.map((angle) => angle / DEGREES)
    return same(degrees, toDegrees(old))
      ? old
      : new Quaternion().setFromEuler(new Euler(x, y, z, 'YXZ')).toArray()
  }
  return <VectorInput binding={inner(binding, '', toDegrees, fromDegrees)} size={3} step={0.5} />
}

/** The level holds linear colours, and people pick in sRGB. */
function ColorInput({ binding, size }: { binding: Binding<number[]>; size: number }) {
  const white = [1, 1, 1, 1].slice(0, size)
  const fromHex = (old: number[], hex: string) => [...new Color(hex).toArray(), ...(old ?? white).slice(3)]
  const toHex = (color: number[]) => `#${new Color().fromArray(color ?? white).getHexString()}`
  const hex = inner(binding, '', toHex, fromHex)
  const pick = ({ currentTarget, type }: Event) => {
    const { value } = currentTarget as HTMLInputElement
    hex.change(() => value, type === 'input')
  }
  const parse = (text: string) => {
    const digits = /^#?([\da-f]{3}|[\da-f]{6})$/i.exec(text.trim())?.[1]
    if (!digits) throw new Error(`“${text}” is not a colour. Write it as #ff8800.`)
    return `#${digits}`
  }
  const withAlpha = (color: number[], alpha: number) => (color ?? white).with(3, alpha ?? 1)
  const alpha = inner(binding, 'alpha', (color) => color?.[3] ?? 1, withAlpha)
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
      <Typed binding={hex} format={String} parse={parse} />
      {size === 4 && <NumberInput binding={alpha} grip="A" field={{ type: 'number', min: 0, max: 1 }} />}
    </>
  )
}

interface ChoiceProps {
  binding: Binding<string>
  options: () => string[]
  title: (option: string) => string
}

function Choice({ binding, options, title }: ChoiceProps) {
  // A level may have thousands of assets, so they are listed only once the list is wanted.
  const [isWanted, setWanted] = useState(false)
  const value = common(binding.values.map((value) => value ?? ''))
  if (binding.isReadOnly)
    return <input aria-label={binding.label} readOnly value={value === undefined ? MIXED : title(value)} />
  const want = () => setWanted(true)
  const listed = new Set([...(isWanted ? options() : []), value ?? MIXED])
  const choose = (chosen: string) => chosen !== MIXED && binding.change(() => chosen || null)
  return (
    <select
      aria-label={binding.label}
      value={value ?? MIXED}
      onPointerEnter={want}
      onFocus={want}
      onChange={(event) => choose(event.currentTarget.value)}
    >
      {Array.from(listed, (option) => (
        <option key={option} value={option}>
          {option === MIXED ? MIXED : title(option)}
        </option>
      ))}
    </select>
  )
}

function Reference({ editor, binding, field }: { editor: Editor; binding: Binding<Id>; field: Declaration }) {
  const { kind = 'node', among } = field
  const { level } = editor
  const options = () => {
    const nodes = () =>
      [...level.objects].filter(([, { kind, part }]) => kind === 'node' && !part).map(([id]) => id)
    const ids = kind === 'node' ? nodes().slice(0, 2000) : [...level.assets(kind)]
    const byTitle = (first: Id, second: Id) => level.title(first).localeCompare(level.title(second))
    return ['', ...(among ?? ids.sort(byTitle))]
  }
  const title = (id: Id) => {
    const instance = level.get(id)?.instance
    return instance ? `${level.title(id)}, in ${level.title(instance)}` : id ? level.title(id) : 'None'
  }
  const drop = (event: DragEvent) => {
    const what = accept(editor, event, kind)
    if (what) withAsset(editor, what, (id) => binding.change(() => id))
  }
  return (
    <span class="reference" onDragOver={(event) => accept(editor, event, kind)} onDrop={drop}>
      <Choice binding={binding} options={options} title={title} />
    </span>
  )
}

function parseJson(text: string): unknown {
  try {
    return text.trim() === '' ? null : parseExactly(text)
  } catch {
    throw new Error(`${text} is not JSON. Text needs quotes, as in "door".`)
  }
}

export function titled(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll('_', ' ')
}

export function Input({ editor, field, binding }: { editor: Editor; field: Declaration; binding: Binding }) {
  const as = <Value,>() => binding as Binding<Value>
  switch (field.type) {
    case 'boolean': {
      const checked = common(binding.values.map(Boolean))
      const props = {
        checked: checked ?? false,
        indeterminate: checked === undefined,
        disabled: binding.isReadOnly,
      }
      return (
        <input
          type="checkbox"
          aria-label={binding.label}
          {...props}
          onChange={() => binding.change(() => !checked)}
        />
      )
    }
    case 'integer':
    case 'number':
      return ['slider', 'logarithmic'].includes(field.hint ?? '') ? (
        <Slider binding={as()} field={field} />
      ) : (
        <NumberInput binding={as()} field={field} />
      )
    case 'vector':
      return <VectorInput binding={as()} size={field.size ?? 3} />
    case 'rotation':
      return <RotationInput binding={as()} />
    case 'color':
      return <ColorInput binding={as()} size={field.size ?? 4} />
    case 'text':
      return <Typed binding={as<string>()} format={String} parse={String} />
    case 'blob':
      return <Typed binding={{ ...as<string>(), isReadOnly: true }} format={String} parse={String} />
    case 'enum':
      return (
        <Choice
          binding={as()}
          options={() => field.values ?? []}
          title={(value) => titled(value || 'None')}
        />
      )
    case 'reference':
      return <Reference editor={editor} binding={as()} field={field} />
    case 'struct':
      return (
        <div class="members">
          {Object.entries(field.members ?? {}).map(([name, member]) => {
            const put = (whole: Values, part: unknown) => ({ ...whole, [name]: part ?? undefined })
            return (
              <div key={name} class="control">
                <span class="faint">{titled(name)}</span>
                <Input
                  editor={editor}
                  field={member}
                  binding={inner(as<Values>(), name, (whole) => whole?.[name], put)}
                />
              </div>
            )
          })}
        </div>
      )
    default:
      return <Typed binding={binding} format={(value) => JSON.stringify(value)} parse={parseJson} />
  }
}
